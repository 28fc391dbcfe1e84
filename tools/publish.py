"""Set the address at which the course is published, in every place that needs it."""

import argparse
import re
from pathlib import Path

from tools import LESSONS, ROOT, links
from tools.setup_cell import setup_source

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
    settings = ROOT / "pyproject.toml"
    _replace(settings, re.compile(r'(?m)(?<=^repository = ")[^"]*'), f"https://github.com/{name}")
    _replace(settings, re.compile(r'(?m)(?<=^ref = ")[^"]*'), ref)
    badges = [f"[{links.BADGE}]({links.in_colab(name, path.name)})" for path in LESSONS]
    for path, badge in zip(LESSONS, badges):
        notebook = links.with_local_links(path)
        title, setup = notebook["cells"][:2]
        title["source"] = f"{''.join(title['source'])}\n\n{badge}".splitlines(keepends=True)
        setup["source"] = setup_source(path.name[:2]).splitlines(keepends=True)
        links.save(notebook, path)
    invitation = "Each lesson has this badge, and brings all that it needs."
    _replace(ROOT / "README.md", _README_PART, f"{badges[0]} {invitation}\n")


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
