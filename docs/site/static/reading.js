// Figures that enlarge, downloads from file://, and printing from the dark theme.
document.addEventListener("click", (event) => {
  if (event.target.matches("article img")) event.target.classList.toggle("enlarged");
  const link = event.target.closest("a[download$='.ipynb']");
  if (link && link.protocol === "file:") {
    // A browser shows such a file and will not save it, but it does run a script beside it.
    event.preventDefault();
    document.head.append(Object.assign(document.createElement("script"), { src: `${link.href}.js` }));
  }
});

function saveNotebook(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/x-ipynb+json" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

addEventListener("beforeprint", () => {
  const page = document.documentElement.dataset, theme = page.theme;
  page.theme = "light";
  addEventListener("afterprint", () => (page.theme = theme), { once: true });
});
