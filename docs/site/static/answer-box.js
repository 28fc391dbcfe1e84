// The front page's box. A paste stays in the browser, and never enters an address.
document.addEventListener("DOMContentLoaded", () => {
  const root = document.documentElement.dataset.content_root;
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const box = document.getElementById("pasted-error");

  function answer() {
    const found = explain(box.value), parts = [];
    if (found) {
      const [file, anchor] = found.lesson.split(".ipynb#");
      const page = file.startsWith("guides/") ? "the guides" : `lesson ${file.slice(0, 2)}`;
      const textContent = `Read: ${anchor.replaceAll("-", " ")}, in ${page}`;
      parts.push(make("p", { textContent: found.message }));
      parts.push(make("a", { href: `notebooks/${file}.html#${anchor}`, textContent }));
      if (found.code) {
        const { code } = found;
        const button = make("button", { type: "button", textContent: "Copy the code" });
        button.addEventListener("click", async () => {
          await navigator.clipboard.writeText(code);
          button.textContent = "Copied";
        });
        const line = make("p", { className: "badges", textContent: "An example that runs as it is: " });
        line.append(button);
        parts.push(line, make("pre", { textContent: code, tabIndex: 0 }));
      }
    } else if (box.value.trim()) {
      const textContent = "This is not a batching error that the course knows. Try the whole traceback.";
      parts.push(make("p", { textContent }));
    }
    document.getElementById("answer").replaceChildren(...parts);
  }

  // An error that is pasted into a search box goes to the front page's box too.
  const isError = (text) => text && (text.length > 300 || explain(text));
  function addressOfAnswer(text) {
    sessionStorage.setItem("pasted-error", text.slice(-1_000_000));
    // To the address that it is already at, a browser would only scroll.
    return `${root}index.html?answer=${Date.now()}#Paste-your-error`;
  }

  const asked = new URLSearchParams(location.search).get("q");
  if (isError(asked)) location.replace(addressOfAnswer(asked));
  document.addEventListener("submit", (event) => {
    const text = event.target.elements.q?.value;
    event.target.closest("dialog")?.close(); // or Back would return to it
    if (!isError(text)) return;
    event.preventDefault();
    location.assign(addressOfAnswer(text));
  });
  if (!box) return;

  // Each step of the history keeps its own error, for Back and for a reload.
  const pasted = sessionStorage.getItem("pasted-error");
  sessionStorage.removeItem("pasted-error");
  if (pasted) history.replaceState({ pasted }, "");
  box.defaultValue = history.state?.pasted ?? "";
  box.addEventListener("input", (event) => {
    answer();
    // On a phone the answer is below the fold.
    if (event.inputType === "insertFromPaste") box.scrollIntoView();
  });
  answer();
  addEventListener("pageshow", answer); // after Back, the browser refills the box later than this
});
