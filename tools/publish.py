"""Set the address at which the course is published, in every place that needs it."""

import argparse
import re
from functools import partial
from pathlib import Path

from tools import LESSONS, ROOT, links
from tools.setup_cell import setup_source

_OLD_BADGE = re.compile(r"\n\n\[(?:!\[)?Open in Colab.*")
_README_PART = re.compile(r"(?<=<!-- colab -->\n).*?(?=<!-- /colab -->)", re.DOTALL)


def repository(text: str) -> str:
    """Colab opens notebooks from GitHub only."""
    found = re.fullmatch(r"https://github\.com/([\w-]+/[\w.-]+?)(?:\.git)?/?", text, re.ASCII)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not like https://github.com/OWNER/NAME")
    return found[1]


def fixed_ref(text: str) -> str:
    if text in ("main", "master", "HEAD") or not re.fullmatch(r"\w[\w.-]*", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not a tag such as v0.1.0, or a commit")
    return text


def publish(name: str, ref: str) -> None:
    folder = f"{links.COLAB}/github/{name}/blob/{ref}/notebooks"
    notebooks = {path.name: links.load(path) for path in LESSONS}
    cell_ids = {
        (file, links.heading_anchor(heading[1])): cell["id"]
        for file, notebook in notebooks.items()
        for cell in notebook["cells"]
        if cell["cell_type"] == "markdown"
        if (heading := re.match(r"#+ (.+)", "".join(cell["source"])))
    }

    def address(own: str, file: str | None, anchor: str | None) -> str:
        place = f"#scrollTo={cell_ids[file or own, anchor]}" if anchor else ""
        return f"{folder}/{file or own}{place}"

    def badged(file: str, text: str) -> str:
        return f"{_OLD_BADGE.sub('', text)}\n\n[{links.BADGE}]({folder}/{file})"

    for file, notebook in notebooks.items():
        for cell in notebook["cells"]:
            if cell["cell_type"] == "markdown":
                links.edit(cell, partial(links.colab_links, address=partial(address, file)))
        links.edit(notebook["cells"][0], partial(badged, file))

    settings = ROOT / "pyproject.toml"
    _replace(settings, re.compile(r'(?m)(?<=^repository = ")[^"]*'), f"https://github.com/{name}")
    _replace(settings, re.compile(r'(?m)(?<=^ref = ")[^"]*'), ref)
    for path in LESSONS:
        notebooks[path.name]["cells"][1]["source"] = setup_source(path.name[:2]).splitlines(True)
        links.save(notebooks[path.name], path)
    invitation = "Each lesson has this badge, and its first cell installs what it needs."
    _replace(
        ROOT / "README.md",
        _README_PART,
        f"[{links.BADGE}]({folder}/{LESSONS[0].name}) {invitation}\n",
    )


def _replace(path: Path, pattern: re.Pattern[str], new: str) -> None:
    text = pattern.sub(new, path.read_text(encoding="utf-8"))
    path.write_text(text, encoding="utf-8", newline="\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python run.py publish", description=__doc__)
    parser.add_argument("url", type=repository, help="the repository's address on GitHub")
    parser.add_argument("ref", type=fixed_ref, help="the tag that this release will have")
    options = parser.parse_args()
    publish(options.url, options.ref)
    print(f"Done. Commit the changes, tag that commit {options.ref}, and push both.")


if __name__ == "__main__":
    main()
