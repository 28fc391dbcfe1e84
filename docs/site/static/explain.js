// batchlab's explain(), step by step. TABLE comes from the package, and a test holds the two equal.
const explain = (() => {
  const LONGEST = 5_000_000;
  const pattern = (name, flags) => new RegExp(TABLE.patterns[name], flags);
  const same = (a, b) => String(a) === String(b);
  const sorted = (shape) => [...shape].sort((x, y) => x - y);
  const least = (shape) => Math.min(...shape);
  const differing = (a, b) => [...a.keys()].filter((axis) => a[axis] !== b[axis]);

  function tidied(text) {
    const decoder = document.createElement("textarea");
    text = text.replace(pattern("colour", "g"), "");
    text = text.replace(/&#?\w+;?/g, (entity) => ((decoder.innerHTML = entity), decoder.value));
    text = text.replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/[`\ufeff]/g, "");
    if (!text.trim().includes("\n")) text = text.replace(/\\n(?=[ A-Z])/g, "\n");
    text = text.replace(pattern("prefix", "gm"), "");
    if (text.includes("-->")) text = text.replace(pattern("nearby_source", "gm"), "");
    return text.trim().replace(/\s+/g, " ");
  }

  function placeOf(text) {
    const place = ["collating", "loading", "elsewhere"].find((name) => pattern(name).test(text));
    if (place === "loading" && /killed by signal|shared memory/.test(text)) return "elsewhere";
    return place ?? (pattern("frames").test(text) ? "script" : "unknown");
  }

  function classify(a, b) {
    if (a.length !== b.length) return [same(a, [0]) || same(b, [0]) ? "no-objects" : "rank", []];
    const axes = differing(a, b), rank = a.length;
    const named = (name) => a.map((_, axis) => (axes.includes(axis) ? name : ""));
    const channels = [0, 2].find((axis) => rank === 3 && Math.max(a[axis], b[axis]) <= 4) ?? -1;
    if (rank >= 2 && same(axes, [rank - 2]) && a.at(-1) <= 6 && (rank === 2 || a[0] === 1))
      return ["count", named("rows")];
    if ([...a, ...b].includes(0)) return ["empty", []];
    const isMoved = same(sorted(a), sorted(b)) && a.indexOf(least(a)) !== b.indexOf(least(b));
    if (rank >= 3 && isMoved && channels < 0) return ["layout", []];
    if (channels >= 0) {
      const names = ["height", "width"];
      names.splice(channels, 0, "channels");
      const [sidesA, sidesB] = [a, b].map((shape) => shape.filter((_, axis) => axis !== channels));
      if (axes.includes(channels)) return ["channels", names];
      if (a[0] === 4 && channels === 0) return ["latent", names];
      if (a[0] === 1 && same(axes, [2])) return ["spectrogram", []];
      if (same(sidesA, [sidesB[1], sidesB[0]])) return ["orientation", names];
      return [least(sidesA) === least(sidesB) ? "short-edge" : "size", names];
    }
    const isTime = same(axes, [0]) || (same(axes, [1]) && a[0] === 3);
    if (rank === 4 && isTime && [a[0], a[1], a[3]].includes(3)) return ["video", named("frames")];
    if (rank === 4 && a[1] === 3 && b[1] === 3)
      return ["size", ["frames", "channels", "height", "width"]];
    if (rank >= 3) return ["volume", axes.length === 1 ? named("depth") : []];
    if (rank === 2 && same(axes, [0]) && a[0] + b[0] === 3) return ["stereo", []];
    if (rank === 2 && same(axes, [1]) && a[0] === 2) return ["edges", []];
    return [axes.length === 2 ? "size" : "length", []];
  }

  function compared(a, b, meaning, place) {
    let [key, names] = classify(a, b);
    let where = `have ${a.length} and ${b.length} axes`;
    const mayBeResults =
      a.length === b.length && same(a.slice(1), b.slice(1)) && a[0] > b[0] && b[0] > 0;
    if (mayBeResults && place === "script")
      [meaning, key, names] = ["Tensors of different shapes cannot be stacked.", "short-batch", []];
    if (a.length === b.length) {
      const label = (axis) => `axis ${axis}${names[axis] ? ` (the ${names[axis]})` : ""}`;
      where = `differ along ${differing(a, b).map(label).join(" and ")}`;
    }
    let [likely, lesson] = TABLE.readings[key];
    if (mayBeResults && place === "unknown" && a[0] >= 8) likely += ` ${TABLE.orShortBatch}`;
    return [`${meaning} [${a.join(", ")}] and [${b.join(", ")}] ${where}. ${likely}`, lesson];
  }

  function withDetails(known, text, place) {
    let { meaning: message, lesson } = known;
    const shapes = known.family === "stack-size" && text.match(pattern("two_shapes"));
    if (shapes) {
      const [a, b] = shapes.slice(1).map((shape) => (shape.match(/\d+/g) ?? []).map(Number));
      if (!same(a, b)) [message, lesson] = compared(a, b, message, place);
    }
    for (const [wording, detail, section] of known.details) {
      const found = text.match(new RegExp(wording));
      if (!found) continue;
      let next = 0;
      message += " " + detail.replace(/\{(\d?)\}/g, (_, n) => found[1 + Number(n || next++)]);
      lesson = section || lesson;
      break;
    }
    return { family: known.family, message, lesson };
  }

  return (pasted) => {
    const text = tidied(pasted.slice(-LONGEST)), place = placeOf(text);
    // The space makes split() give an empty start, as Python's does.
    const [start, ...raised] = ` ${text}`.split(pattern("raised"));
    const before = start.slice(1);
    const messages = raised.reverse().map((part) => part.split(pattern("frames"))[0]);
    if (!raised.length || !(pattern("frames").test(before) || before.includes("Traceback")))
      messages.push(before);
    const possible = TABLE.errors.filter((known) => known.places.includes(place));
    const wordings = possible.map((known) => new RegExp(known.pattern, "i"));
    for (const message of messages) {
      const index = wordings.findIndex((wording) => wording.test(message));
      if (index >= 0) return withDetails(possible[index], message, place);
    }
    return null;
  };
})();
