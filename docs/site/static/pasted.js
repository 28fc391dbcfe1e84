// batchlab's errors/pasted.py, function by function. A test holds them equal.
const errorsIn = (() => {
  const pattern = (name, flags) => new RegExp(TABLE.patterns[name], flags);

  function tidied(text) {
    const decoder = document.createElement("textarea");
    text = text.replace(pattern("colour", "g"), "");
    text = text.replace(/&#?\w+;?/g, (entity) => ((decoder.innerHTML = entity), decoder.value));
    text = text.replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/[`\ufeff\r]/g, "");
    if (!text.trim().includes("\n")) text = text.replace(/\\n(?=[ A-Z])/g, "\n");
    text = text.replace(pattern("prefix", "gm"), "");
    if (text.includes("-->")) text = text.replace(pattern("nearby_source", "gm"), "");
    if (pattern("raised").test(text)) text = text.replace(pattern("log_line", "gm"), "");
    return text.trim().replace(/\s+/g, " ");
  }

  function raised(message, frames) {
    const text = frames + message;
    const named = ["collating", "loading", "loss", "elsewhere"].find((name) => pattern(name).test(text));
    const place = named ?? (pattern("frames").test(text) ? "script" : "unknown");
    const [, path, line, name] = [...frames.matchAll(pattern("frame", "g"))].at(-1) ?? [];
    const lastFrame = path ? `in ${name}, at line ${line} of ${path.split(/[/\\]/).at(-1)}` : "";
    return { message, place, lastFrame };
  }

  return (pasted) => {
    const text = tidied(pasted), errors = [];
    // The space makes split() give an empty start, as Python's does.
    const [before, ...parts] = ` ${text}`.split(pattern("raised"));
    if (!parts.length) return [raised(text, "")];
    while (parts.length) {
      const message = parts.pop().split(pattern("frames"))[0];
      const above = parts.at(-1) ?? before;
      errors.push(raised(message, above.split(new RegExp(`(?=${TABLE.patterns.header})`)).at(-1)));
      if (!pattern("chained").test(above) && !pattern("messenger").test(message)) break;
    }
    return errors.slice(1).some((error) => pattern("killed").test(error.message)) ? [] : errors;
  };
})();
