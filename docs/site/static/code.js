// batchlab's errors/code.py, function by function. A test holds them equal.
const [codeForSection, codeForShapes] = (() => {
  const MODES = TABLE.modes;
  const tuple = (shape) => `(${shape.join(", ")}${shape.length === 1 ? "," : ""})`;
  const same = (a, b) => tuple(a) === tuple(b);

  function filled(snippet, values = {}) {
    let code = TABLE.snippets[snippet] ?? "";
    for (const [name, value] of Object.entries(values))
      code = code.replace(new RegExp(`^${name} = .*?(?=  #|$)`, "m"), `${name} = ${value}`);
    return code;
  }

  function fileFor(shape) {
    if (shape.length === 2) shape = [1, ...shape];
    else if (shape.length === 3 && !MODES[shape[0]]) shape = [shape[2], shape[0], shape[1]];
    if (shape.length !== 3 || !MODES[shape[0]]) return "";
    return `Image.new("${MODES[shape[0]]}", (${shape[2]}, ${shape[1]}))`;
  }

  function forShapes(snippet, a, b) {
    const shapes = `[${tuple(a)}, ${tuple(b)}]`;
    const differing = [...a.keys()].filter((axis) => axis < b.length && a[axis] !== b[axis]);
    if (snippet === "resize") {
      const files = [fileFor(a), fileFor(b)];
      if (files.every(Boolean) && [a.length, b.length].includes(3))
        return filled(snippet, { images: `[${files.join(", ")}]` });
      const most = Math.max(...Object.keys(MODES));
      const isSizeAlone = a.length === b.length && differing.every((n) => Math.min(a[n], b[n]) > most);
      const hasBands = a.length === 3 && differing.length === 1 && a[differing[0]] === Math.min(...a);
      snippet = isSizeAlone && !hasBands ? "pad_every_axis" : "count_shapes";
    }
    if (snippet === "pad_one_axis") {
      if (differing.length === 1) return filled(snippet, { shapes, axis: differing[0] });
      snippet = "pad_every_axis";
    }
    if (snippet === "mix_down") return filled(snippet, { shapes, axis: Math.max(a[0], b[0]) === 2 ? 0 : 1 });
    if (snippet === "restore_rows") {
      const [fewer, more] = a.length < b.length ? [a, b] : [b, a];
      const row = more.slice(1);
      if ((same(fewer, [0]) || same(fewer, row)) && row.every(Boolean))
        return filled(snippet, { shapes, row: tuple(row) });
      snippet = "count_shapes";
    }
    return filled(snippet, { shapes });
  }

  return [(lesson) => filled(TABLE.bySection[lesson]), forShapes];
})();
