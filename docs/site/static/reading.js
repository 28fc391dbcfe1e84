// Figures that enlarge, downloads from file://, and printing from the dark theme.
document.addEventListener("click", (event) => {
  if (event.target.matches("article img")) event.target.classList.toggle("enlarged");
  const link = event.target.closest("a[download$='.ipynb'], a[download$='.py']");
  if (link && link.protocol === "file:") {
    // A browser shows such a file and will not save it, but it does run a script beside it.
    event.preventDefault();
    document.head.append(Object.assign(document.createElement("script"), { src: `${link.href}.js` }));
  }
});

function saveFile(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

addEventListener("beforeprint", () => {
  const page = document.documentElement.dataset, theme = page.theme;
  page.theme = "light";
  addEventListener("afterprint", () => (page.theme = theme), { once: true });
});

// A table that is wider than the screen gives no sign of its other columns.
function markWideTables() {
  for (const box of document.querySelectorAll(".pst-scrollable-table-container, .stream pre"))
    box.classList.toggle("scrolls-sideways", box.scrollWidth > box.clientWidth + 2);
}
addEventListener("load", markWideTables);
addEventListener("resize", markWideTables);

// On a phone the contents open over the page, and would hide the section that was chosen.
document.addEventListener("click", (event) => {
  event.target.closest("dialog a[href^='#']")?.closest("dialog").close();
});
