"""The website, in a real browser."""

import random
import re
from dataclasses import asdict
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from batchlab import explain
from batchlab.diagnosis.rules import CAUSES
from batchlab.errors.known_errors import KNOWN_ERRORS
from pasted_errors import FRAMES, MESSAGES, PASTED, WARNINGS
from tools import LESSONS, RECIPES

pytestmark = pytest.mark.slow

AXE = {"resultTypes": ["violations"], "preload": False}
COLOUR_RULES = {"runOnly": ["color-contrast", "link-in-text-block"]}
# Contrast takes axe long for each element, so one token of each colour on each background is kept.
ONE_OF_EACH_TOKEN = """() => {
    const seen = new Set()
    const repeats = [...document.querySelectorAll('pre span')].filter(token => {
        const kind = token.className + token.closest('.cell_input, .cell_output, main')?.className
        if (!token.textContent.trim() || !token.checkVisibility()) return false
        return seen.has(kind) || !seen.add(kind)
    })
    repeats.forEach(token => token.replaceWith(...token.childNodes))
}"""


def pages(site):
    found = (path.relative_to(site).as_posix() for path in site.rglob("*.html"))
    return sorted(name for name in found if not name.startswith("_"))


class Addresses(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.ids, self.links, self.fetched = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.ids.add(attributes.get("id"))
        if address := attributes.get("href") or attributes.get("src"):
            (self.links if tag == "a" else self.fetched).append(address)


def test_every_link_and_anchor_leads_somewhere(site):
    parsed = {site / name: Addresses(site / name) for name in pages(site)}
    assert len(parsed) > len(LESSONS) + 8
    for path, found in parsed.items():
        assert not [address for address in found.fetched if urlsplit(address).netloc]
        for address in map(urlsplit, found.links + found.fetched):
            if not address.scheme:
                target = (path.parent / unquote(address.path)).resolve() if address.path else path
                assert target.is_relative_to(site) and target.exists(), (path, address)
                assert not address.fragment or address.fragment in parsed[target].ids, (
                    path,
                    address,
                )
    for lesson in {*CAUSES.values(), *(wording.lesson for wording in KNOWN_ERRORS)}:
        file, anchor = lesson.split(".ipynb#")
        assert anchor in parsed[site / f"notebooks/{file}.html"].ids
    assert {wording.anchor for wording in KNOWN_ERRORS} <= parsed[site / "errors.html"].ids


@pytest.mark.parametrize(
    "chosen",
    ["index", pytest.param("", marks=pytest.mark.second_run)],
    ids=["the front page", "every page"],
)
def test_pages_are_accessible_fit_a_phone_and_stay_inside(site, served, page, chosen):
    faults, inside = [], (served, "data:", "blob:")
    page.on("request", lambda r: r.url.startswith(inside) or faults.append(r.url))
    page.on("response", lambda response: response.status < 400 or faults.append(response.url))
    page.on("pageerror", lambda error: faults.append(error.message))
    for name in (name for name in pages(site) if re.match(chosen, name)):
        page.set_viewport_size({"width": 1280, "height": 800})
        page.emulate_media(color_scheme="light")
        page.goto(f"{served}/{name}")
        page.evaluate("document.querySelectorAll('article details').forEach(d => d.open = true)")
        page.evaluate(ONE_OF_EACH_TOKEN)
        page.evaluate(Axe().axe_script)
        for scheme, options in {"light": AXE, "dark": AXE | COLOUR_RULES}.items():
            page.emulate_media(color_scheme=scheme)
            page.wait_for_function("x => document.documentElement.dataset.theme == x", arg=scheme)
            page.evaluate("document.getAnimations().forEach(fade => fade.finish())")
            faults += [
                (name, scheme, found["id"], found["nodes"][0]["html"][:120])
                for found in page.evaluate("async x => (await axe.run(x)).violations", options)
                if found["impact"] in ("serious", "critical")
            ]
        page.set_viewport_size({"width": 390, "height": 800})
        if page.evaluate("document.documentElement.scrollWidth") > 390:
            faults.append((name, "scrolls sideways"))
    assert not faults, "\n".join(map(str, faults))


def test_the_box_answers_as_explain_does(site, page):
    texts = [way(message["text"]) for message in MESSAGES for way in PASTED.values()]
    texts += [noise + message["text"] for message in MESSAGES for noise in WARNINGS]
    frames = ["", *FRAMES.values()]
    texts += [frame + wording.example for wording in KNOWN_ERRORS for frame in frames]
    rng = random.Random(0)
    for _ in range(9000):
        sides = [0, 1, 2, 3, 3, 4, 6, 8, 13, 32, 70, 300]
        a = rng.choices(sides, k=rng.randint(0, 5))
        b = [rng.choice([side, side, rng.choice(sides)]) for side in a]
        b = rng.choice([b, b, b, rng.sample(a, len(a)), b[1:]])
        shapes = f"but got {a} at entry 0 and {b} at entry 1"
        texts.append(f"{rng.choice(frames)}stack expects each tensor to be equal size, {shapes}")
    page.goto(f"{site.as_uri()}/index.html")
    for text, answer in zip(texts, page.evaluate("texts => texts.map(explain)", texts)):
        wanted = explain(text)
        assert answer == (wanted and asdict(wanted)), text

    # `fill` types line by line, which takes half a minute for a log of this length.
    put = "(box, text) => { box.value = text; box.dispatchEvent(new InputEvent('input')) }"
    page.locator("#pasted-error").evaluate(put, "step 1\n" * 2000 + KNOWN_ERRORS[0].example)
    expect(page.locator("#answer")).to_contain_text(explain(KNOWN_ERRORS[0].example).message)


@pytest.mark.parametrize("is_served", [False, True])
def test_the_answers_code_is_whole_copies_and_back_keeps_the_answer(site, served, page, is_served):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{served if is_served else site.as_uri()}/index.html")
    page.locator("#pasted-error").fill(KNOWN_ERRORS[0].example)
    assert page.locator("#answer pre").evaluate("pre => pre.scrollHeight <= pre.clientHeight")
    page.get_by_text("Copy the code").click()
    expect(page.locator("#answer button")).to_have_text("Copied")
    exec(page.evaluate("navigator.clipboard.readText()"), names := {})
    assert names["batch"].shape == (2, 3, 224, 224)
    page.locator("#answer a").click()
    page.wait_for_url(re.compile("03_resize"))
    page.go_back()
    expect(page.locator("#answer a")).to_be_visible()


def test_on_a_phone_a_paste_brings_its_answer_into_view(site, page):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(f"{site.as_uri()}/index.html")
    page.locator("#pasted-error").fill(KNOWN_ERRORS[0].example)
    for keys in ("a", "x", "v"):
        page.keyboard.press(f"ControlOrMeta+{keys}")
    expect(page.locator("#answer a")).to_be_in_viewport()


def test_on_a_phone_tables_keep_their_rows_figures_enlarge_and_sliders_move(site, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{site.as_uri()}/notebooks/07_bucketing.html")
    expect(page.locator(".stream pre").first).to_have_css("white-space", "pre")
    figure = page.locator(".cell_output img").first
    figure.click()
    assert figure.bounding_box()["width"] > 700
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.goto(f"{site.as_uri()}/notebooks/04_crop.html")
    before = page.locator(".batchlab-slider img").get_attribute("src")
    page.locator(".batchlab-slider input").press("ArrowRight")
    expect(page.locator(".batchlab-slider img")).not_to_have_attribute("src", before)


def test_on_a_phone_copy_buttons_show_and_cover_no_code(site, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{site.as_uri()}/notebooks/05_padding.html")
    expect(page.locator("button.copybtn:visible").first).to_have_css("opacity", "1")
    gap_to_the_code = """buttons => buttons.map(button => {
        const code = document.createRange()
        code.selectNodeContents(button.parentElement.querySelector('pre'))
        return code.getBoundingClientRect().top - button.getBoundingClientRect().bottom
    })"""
    gaps = page.locator("button.copybtn:visible").evaluate_all(gap_to_the_code)
    assert len(gaps) > 10 and min(gaps) >= 0


def test_on_a_phone_the_cheat_sheets_cells_take_the_whole_width(site, page):
    page.goto(f"{site.as_uri()}/cheat-sheet.html")
    name = page.locator("td .column-name").first
    expect(name).to_be_hidden()
    page.set_viewport_size({"width": 390, "height": 800})
    expect(name).to_be_visible()
    expect(name).to_have_text(page.locator("article th").nth(1).text_content())
    widths = page.locator("article td").evaluate_all("all => all.map(cell => cell.offsetWidth)")
    assert min(widths) > 300 and max(widths) < 390


def test_a_lesson_prints_with_its_title_and_light(site, page):
    page.emulate_media(color_scheme="dark", media="print")
    page.goto(f"{site.as_uri()}/notebooks/00_start_here.html")
    expect(page.locator("article h1").first).to_be_visible()
    page.evaluate(
        "addEventListener('beforeprint', () => window.seen = {...document.documentElement.dataset})"
    )
    page.pdf()
    assert page.evaluate("[seen.theme, document.documentElement.dataset.theme]") == [
        "light",
        "dark",
    ]


def test_solutions_tracebacks_and_hints_are_folded(site, page):
    page.goto(f"{site.as_uri()}/notebooks/01_reproduce_the_errors.html")
    for label in ["Solution", "Traceback", "Hint"]:
        fold = page.locator("article details", has=page.locator("summary", has_text=label)).first
        expect(fold.locator("pre").first).to_be_hidden()
        fold.locator("summary").click()
        expect(fold.locator("pre").first).to_be_visible()
    assert page.locator("button.copybtn").count() > 20
    assert page.locator("article img:not([alt*=' '])").count() == 0


def test_the_menu_opens_on_a_phone(site, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{site.as_uri()}/index.html")
    page.locator("button.primary-toggle:visible").click()
    page.locator("nav a:visible", has_text="Cheat sheet").click()
    expect(page).to_have_url(re.compile("cheat-sheet.html$"))


def test_the_notebooks_and_the_wheel_download(site, served, page):
    for address in (served, site.as_uri()):
        page.goto(f"{address}/notebooks/03_resize.html")
        with page.expect_download() as download:
            page.get_by_text("Download this notebook").click()
        saved = download.value.path().read_bytes()
        assert saved == (site / "downloads/03_resize.ipynb").read_bytes() and b"PACKED" in saved
    page.goto(f"{served}/downloads.html")
    assert page.locator("article a[download]").count() == len(LESSONS) + len(RECIPES) + 1
    with page.expect_download() as download:
        page.locator("article a[download]", has_text=".whl").click()
    assert download.value.path().read_bytes().startswith(b"PK")


@pytest.mark.second_run
@pytest.mark.parametrize("is_served", [False, True])
def test_each_recipe_copies_and_downloads_as_it_is(site, served, page, is_served):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    for recipe in RECIPES:
        page.goto(f"{served if is_served else site.as_uri()}/index.html")
        page.locator("article").get_by_role("link", name=recipe.name, exact=True).first.click()
        page.locator("button.copybtn").click()
        code = recipe.read_text(encoding="utf-8")
        assert page.evaluate("navigator.clipboard.readText()") == code.rstrip("\n")
        with page.expect_download() as download:
            page.get_by_text(f"Download {recipe.name}").click()
        assert download.value.path().read_text(encoding="utf-8") == code


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_cheat_sheet_prints_on_one_page(site, page, paper):
    page.goto(f"{site.as_uri()}/cheat-sheet.html")
    page.locator("article img").click()
    printed = page.pdf(
        format=paper, margin=dict.fromkeys(["top", "right", "bottom", "left"], "1cm")
    )
    assert len(re.findall(rb"/Type /Page\b", printed)) == 1


def test_on_a_phone_tables_give_a_cue_and_the_contents_close(site, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{site.as_uri()}/docs/benchmarks.html")
    assert page.locator(".scrolls-sideways").count() > 0
    page.locator("button.secondary-toggle:visible").click()
    page.locator("dialog[open] a", has_text="Compiling").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("h2", has_text="Compiling")).to_be_in_viewport()


def test_printing_cuts_no_code(site, page):
    page.set_viewport_size({"width": 700, "height": 1000})
    page.emulate_media(media="print")
    page.goto(f"{site.as_uri()}/recipes/detection.html")
    too_wide = "all => all.filter(pre => pre.scrollWidth > pre.clientWidth + 2).length"
    assert page.locator("article pre").evaluate_all(too_wide) == 0
