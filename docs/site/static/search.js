// The search page. Pagefind scores the words, and INDEX comes from tools/site_search.py.
const SHOWN = 15;
const RANKING = { pageLength: 0.5, metaWeights: { title: 3, links: 2, page: 1, code: 1 } };
const WHOLE_HEADING = 1.5; // the weight of a section whose heading has every word
// Words that people use for one thing. Each finds the others too.
const SYNONYMS = [
  ["variable", "varying", "different", "unequal", "ragged"],
  ["size", "sizes", "shape", "shapes", "dimension", "dimensions", "resolution"],
  ["image", "images", "photo", "photos", "picture", "pictures"],
  ["box", "boxes", "bbox", "bboxes", "bounding"],
  ["grayscale", "greyscale", "gray", "grey"],
  ["corrupt", "corrupted", "broken", "unreadable"],
  ["aspect", "ratio", "proportions"],
  ["skip", "drop"],
  ["gpu", "cuda"],
  ["memory", "oom"],
];

// Pagefind fetches its files, which a page from file:// may not do. It gets them from INDEX.
async function loadPagefind() {
  const bytes = (name) => Uint8Array.from(atob(INDEX.files[name]), (byte) => byte.charCodeAt(0));
  const basePath = "pagefind:/";
  const fetchOthers = window.fetch;
  window.fetch = async (address, ...rest) => {
    if (!String(address).startsWith(basePath)) return fetchOthers(address, ...rest);
    return new Response(bytes(address.split("?")[0].split("/").at(-1)));
  };
  const script = new Blob([bytes("pagefind.js")], { type: "text/javascript" });
  const pagefind = await import(URL.createObjectURL(script));
  await pagefind.options({ basePath, noWorker: true, excerptEllipsis: "…", ranking: RANKING });
  return pagefind;
}

function wordsOf(query) {
  const all = [...new Set(query.toLowerCase().match(/[\p{L}\p{N}_]+/gu))];
  const telling = all.filter((word) => word.length > 1 && !INDEX.commonWords.includes(word));
  return telling.length ? telling : all;
}

// Each section's best match for a word or its synonyms.
async function matchesOf(pagefind, word) {
  // For a word that it lacks, Pagefind takes any that starts it: "z" for "zebra".
  const mayBeThere = (term) => !/^[a-z]{3}/.test(term) || INDEX.beginnings.includes(term.slice(0, 3));
  const terms = (SYNONYMS.find((group) => group.includes(word)) ?? [word]).filter(mayBeThere);
  const lists = await Promise.all(terms.map(async (term) => (await pagefind.search(term)).results));
  // A rare word scores more, but a rare synonym says no more than a common one.
  const rarity = (matches) => Math.log(1 + INDEX.sections.length / matches);
  const ofGroup = rarity(new Set(lists.flat().map((match) => match.id)).size);
  const best = new Map();
  for (const [place, list] of lists.entries()) {
    for (const match of list) {
      const score = (match.score * ofGroup) / rarity(list.length);
      if (score > (best.get(match.id)?.score ?? 0))
        best.set(match.id, { ...match, score, term: terms[place] });
    }
  }
  return [...best.values()];
}

// Pagefind wants every word, and a question has words that its answer lacks. So ask for each alone.
async function rank(pagefind, words) {
  const bySection = new Map();
  for (const word of words)
    for (const match of await matchesOf(pagefind, word))
      bySection.set(match.id, [...(bySection.get(match.id) ?? []), match]);
  const ranked = [];
  for (const [id, matches] of bySection) {
    const { url, meta } = await matches[0].data();
    const { address, weight } = INDEX.sections[url.match(/\d+/)[0]];
    const sum = matches.reduce((total, match) => total + match.score, 0);
    const inHeading = matches.filter((match) => match.matchedMetaFields?.includes("title"));
    const bonus = inHeading.length === words.length ? WHOLE_HEADING : 1;
    const score = weight * bonus * sum * (matches.length / words.length);
    ranked.push({ id, address, meta, score, terms: matches.map((match) => match.term) });
  }
  return ranked.sort((a, b) => b.score - a.score);
}

async function asItem(pagefind, { id, address, meta, terms }) {
  // Ask again for all of this section's words, so that the excerpt marks each of them.
  const { results } = await pagefind.search(terms.join(" "));
  const { excerpt } = await results.find((result) => result.id === id).data();
  const item = document.getElementById("search-result").content.cloneNode(true);
  Object.assign(item.querySelector("a"), { href: address, textContent: meta.title });
  item.querySelector(".page").textContent = meta.page === meta.title ? "" : meta.page;
  item.querySelector(".excerpt").innerHTML = excerpt; // Pagefind escapes it, and adds <mark>
  return item;
}

async function search(query) {
  const status = document.getElementById("search-status");
  status.textContent = "Searching…";
  const pagefind = await loading;
  const best = (await rank(pagefind, wordsOf(query))).slice(0, SHOWN);
  const items = [];
  for (const section of best) items.push(await asItem(pagefind, section));
  document.getElementById("search-results").replaceChildren(...items);
  status.textContent = best.length
    ? `The best sections for “${query}”:`
    : `Nothing was found for “${query}”. Try other words, or paste the whole error.`;
}

const loading = loadPagefind();
const query = new URLSearchParams(location.search).get("q")?.trim();
const field = document.querySelector("#search-form input");
if (query) {
  field.defaultValue = query;
  search(query);
} else {
  field.focus();
}
