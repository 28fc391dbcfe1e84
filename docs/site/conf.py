"""Sphinx's settings. `python run.py site` gathers the pages around this file, then builds them."""

from docutils import nodes
from sphinx.application import Sphinx

project = "batchlab"
html_title = "When a batch will not stack"
extensions = ["myst_nb", "sphinx_copybutton", "tools.site_search"]
exclude_patterns = ["extra"]
templates_path = ["templates"]

nb_execution_mode = "off"
myst_heading_anchors = 3
myst_heading_slug_func = "tools.links.heading_anchor"
smartquotes = False  # they would bend the quotes in error messages

html_theme = "sphinx_book_theme"
html_theme_options = {
    "navbar_persistent": [],  # with the default, the menu does not open on a phone
    "use_fullscreen_button": False,
    "use_download_button": False,  # each lesson links to its standalone file
    "search_bar_text": "Search, or paste an error",
    "footer_content_items": [],
    "pygments_light_style": "github-light-high-contrast",
    "pygments_dark_style": "github-dark-high-contrast",
}
html_context = {"default_mode": "auto"}
html_static_path = ["static"]
html_extra_path = ["extra"]
html_css_files = ["site.css"]
html_js_files = [
    "errors-table.js",
    "shapes.js",
    "code.js",
    "pasted.js",
    "explain.js",
    "answer-box.js",
    "reading.js",
]
html_copy_source = False
html_use_index = False

WORDS_IN_A_SENTENCE = 8  # a table with shorter cells is for comparing, and keeps its columns


def keep_notebook_anchors(app: Sphinx, doctree: nodes.document) -> None:
    """Sphinx lowers an anchor's capitals. Keep JupyterLab's form too, which reports quote."""
    for section in doctree.findall(nodes.section):
        if section.get("slug") not in (None, *section["ids"]):
            section["ids"].append(section["slug"])


def mark_tables_of_sentences(app: Sphinx, doctree: nodes.document) -> None:
    """Three columns of sentences do not fit a phone. site.css stacks them, under these names."""
    for table in doctree.findall(nodes.table):
        head, *rows = table.findall(nodes.row)
        longest = max((len(cell.astext().split()) for row in rows for cell in row), default=0)
        if len(head) < 3 or longest < WORDS_IN_A_SENTENCE:
            continue
        table["classes"].append("sentences")
        for row in rows:
            for name, cell in zip(head[1:], row[1:]):  # the first is the row's title
                if cell.astext():
                    label = nodes.paragraph(text=name.astext(), classes=["column-name"])
                    cell.insert(0, label)


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", mark_tables_of_sentences)
    app.connect("doctree-read", keep_notebook_anchors)
