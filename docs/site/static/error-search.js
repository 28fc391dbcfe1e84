// Sphinx's search needs every word to match, and a pasted error holds the reader's own names.
// So the query is also tried against the patterns that batchlab's explain() uses.
document.addEventListener("DOMContentLoaded", () => {
  const results = document.getElementById("search-results");
  const query = new URLSearchParams(location.search).get("q");
  if (!results || !query) return;
  const text = query.replace(/[‘’]/g, "'").replace(/\s+/g, " ");
  const match = $wordings.find(
    ([pattern, needsCollate]) =>
      (!needsCollate || /collate/i.test(text)) && new RegExp(pattern, "i").test(text),
  );
  if (!match) return;
  const box = Object.assign(document.createElement("p"), { id: "known-error" });
  const link = Object.assign(document.createElement("a"), { href: "errors.html#" + match[2] });
  link.textContent = "This error is in the index.";
  box.append(link, " " + match[3]);
  results.before(box);
});
