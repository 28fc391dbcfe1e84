// jupyterlab-rise ignores links between notebooks. Open the other deck, at the section's slide.
addEventListener("click", (event) => {
  const address = event.target.closest?.(".reveal a")?.getAttribute("href") ?? "";
  const [, file, anchor = ""] = address.match(/^(?:.*?(\d\d_\w+\.ipynb)[^#]*)?(?:#(.+))?$/) ?? [];
  if (!(file || anchor) || event.target.closest("a").origin !== location.origin) return;
  event.preventDefault();
  event.stopPropagation();
  location.href = `${file ?? location.pathname}?section=${encodeURIComponent(anchor)}&${Date.now()}`;
}, true);

const section = new URLSearchParams(location.search).get("section");
const waiting = section && setInterval(() => {
  const heading = [...document.querySelectorAll(".reveal.ready :is(h1, h2, h3)")]
    .find((found) => (found.id || found.dataset.jupyterId) === section);
  if (!heading) return;
  clearInterval(waiting);
  location.hash = `#/${heading.closest("section[id^=slide-]").id.split("-")[1]}`;
}, 200);
