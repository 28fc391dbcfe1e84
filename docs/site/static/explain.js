// batchlab's explain(), step by step. TABLE comes from the package, and a test holds the two equal.
const explain = (() => {
  const LONGEST = 5_000_000;
  const same = (a, b) => String(a) === String(b);
  const differing = (a, b) => [...a.keys()].filter((axis) => a[axis] !== b[axis]);

  function compared(a, b, meaning, place) {
    let [key, names] = readingOf(a, b);
    let where = `have ${a.length} and ${b.length} axes`;
    const mayBeResults =
      a.length === b.length && same(a.slice(1), b.slice(1)) && a[0] > b[0] && b[0] > 0;
    if (mayBeResults && place === "script")
      [meaning, key, names] = ["Tensors of different shapes cannot be stacked.", "short-batch", []];
    if (a.length === b.length) {
      const label = (axis) => `axis ${axis}${names[axis] ? ` (the ${names[axis]})` : ""}`;
      where = `differ along ${differing(a, b).map(label).join(" and ")}`;
    }
    let [likely, lesson, snippet] = TABLE.readings[key];
    if (mayBeResults && place === "unknown" && a[0] >= TABLE.numbers.FEW) likely += ` ${TABLE.orShortBatch}`;
    const message = `${meaning} [${a.join(", ")}] and [${b.join(", ")}] ${where}. ${likely}`;
    return [message, lesson, codeForShapes(snippet, a, b)];
  }

  function withDetails(known, { message: text, place, lastFrame }) {
    let { meaning: message, lesson, code } = known;
    const shapes = known.family === "stack-size" && text.match(new RegExp(TABLE.twoShapes));
    if (shapes) {
      const [a, b] = shapes.slice(1).map((shape) => (shape.match(/\d+/g) ?? []).map(Number));
      if (!same(a, b)) [message, lesson, code] = compared(a, b, message, place);
    }
    for (const [wording, detail, section] of known.details) {
      const found = text.match(new RegExp(wording));
      if (!found) continue;
      let next = 0;
      message += " " + detail.replace(/\{(\d?)\}/g, (_, n) => found[1 + Number(n || next++)]);
      lesson = section || lesson;
      break;
    }
    if (known.says_where && lastFrame && place !== "collating") message += ` It was raised ${lastFrame}.`;
    return { family: known.family, message, lesson, code: code ?? codeForSection(lesson) };
  }

  return (pasted) => {
    for (const raised of errorsIn(pasted.slice(-LONGEST))) {
      const possible = TABLE.errors.filter((known) => known.places.includes(raised.place));
      const known = possible.find((known) => new RegExp(known.pattern, "i").test(raised.message));
      if (known) return withDetails(known, raised);
    }
    return null;
  };
})();
