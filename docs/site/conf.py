"""Sphinx's settings. `python run.py site` gathers the pages around this file, then builds them."""

from docutils import nodes
from sphinx.application import Sphinx

project = "batchlab"
html_title = "When a batch will not stack"
extensions = ["myst_nb", "sphinx_copybutton"]
exclude_patterns = ["extra"]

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
html_show_search_summary = False  # a page from file:// may not fetch the others
html_use_index = False


def keep_notebook_anchors(app: Sphinx, doctree: nodes.document) -> None:
    """Sphinx lowers an anchor's capitals. Keep JupyterLab's form too, which reports quote."""
    for section in doctree.findall(nodes.section):
        if section.get("slug") not in (None, *section["ids"]):
            section["ids"].append(section["slug"])


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", keep_notebook_anchors)
