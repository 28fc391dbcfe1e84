"""The website's search, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from batchlab import explain

pytestmark = pytest.mark.slow

# What people type, the page that answers it, and a pattern for the section's heading.
PHRASES = {
    "images of different sizes": ("00_start_here", "Start here|fix"),
    "resize keep aspect ratio": ("03_resize", "letterbox"),
    "grayscale to rgb": ("03_resize", "grayscale"),
    "random crop larger than image": ("04_crop", "RandomCrop"),
    "dynamic padding": ("05_padding", "Dynamic padding"),
    "ignore_index": ("05_padding", "ignore_index"),
    "collate_fn": ("06_custom_collate", "Custom collate_fn|each field"),
    "how to write a custom collate function": ("06_custom_collate", "Custom collate_fn|each field"),
    "different number of bounding boxes": ("06_custom_collate", "Custom|detection target|boxes"),
    "move batch to gpu": ("06_custom_collate", "GPU"),
    "bucket by length": ("07_bucketing", "Bucketing|sampler by hand"),
    "variable length": ("08_sequences", "Sequences|pad_sequence"),
    "pad_sequence": ("08_sequences", "pad_sequence"),
    "pack_padded_sequence": ("08_sequences", "Pack"),
    "attention mask": ("08_sequences", "attention mask"),
    "cuda out of memory": ("guides/memory_and_speed", "memory"),
    "nan loss": ("guides/losses_and_gradients", "NaN"),
    "gradient accumulation": ("guides/losses_and_gradients", "accumul"),
    "left padding": ("guides/hugging_face", "left"),
    "pin_memory": ("guides/workers_and_devices", "pin"),
}
STACK_ERROR = (
    "stack expects each tensor to be equal size, but got [11, 4] at entry 0 and [9, 4] at entry 1"
)
STORAGE_ERROR = "RuntimeError: Trying to resize storage that is not resizable"


@pytest.fixture(scope="module")
def search_page(site, browser):
    """One page for many searches, since loading it takes longer than a search."""
    with browser.new_page() as page:
        page.goto(f"{site.as_uri()}/search.html")
        yield page


def submit(page, text):
    page.locator(".search-button__button:visible").first.click()
    page.locator("dialog[open] input[name=q]").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


@pytest.mark.parametrize("phrase", PHRASES)
def test_a_phrase_finds_its_section_among_the_first_three(search_page, phrase):
    file, heading = PHRASES[phrase]
    search_page.evaluate("phrase => search(phrase)", phrase)
    links = search_page.locator("#search-results a")
    found = links.evaluate_all("all => all.slice(0, 3).map(a => [a.href, a.text])")
    on_the_page = [text for address, text in found if f"{file}.html#" in address]
    assert any(re.search(heading, text, re.IGNORECASE) for text in on_the_page), found


def test_a_result_has_an_excerpt_and_opens_its_section(served, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"{served}/notebooks/guides/glossary.html")
    submit(page, "transparency")
    first = page.locator("#search-results li").first
    expect(first.locator(".page")).to_have_text("03. Resize")
    expect(first.locator(".excerpt")).to_contain_text("throws the transparency away")
    expect(first.locator("mark").first).to_contain_text("transparency")
    first.locator("a").click()
    expect(page.locator("article h2", has_text="Convert grayscale")).to_be_in_viewport()
    page.go_back()
    expect(first).to_contain_text("Convert grayscale")
    assert not [url for url in requests if not url.startswith((served, "blob:", "data:"))]


@pytest.mark.parametrize("phrase", ["zebras", "xylophone", "???", "批次"])
def test_a_search_that_finds_nothing_says_so(search_page, phrase):
    search_page.evaluate("phrase => search(phrase)", phrase)
    expect(search_page.locator("#search-status")).to_contain_text("Nothing was found")
    expect(search_page.locator("#search-results li")).to_have_count(0)


@pytest.mark.parametrize("phrase", ["how to", "zebras Variable-Length", "<img src=x> found class"])
def test_common_words_unknown_words_and_markup_do_not_stop_a_search(search_page, phrase):
    search_page.evaluate("phrase => search(phrase)", phrase)
    expect(search_page.locator("#search-status")).to_have_text(f"The best sections for “{phrase}”:")


def test_an_excerpt_shows_angle_brackets_as_text(search_page):
    search_page.evaluate("search('found class')")
    expect(search_page.locator("#search-results")).to_contain_text("<class '")


def test_a_pasted_error_goes_to_the_box_and_into_no_address(site, page):
    page.goto(f"{site.as_uri()}/search.html?q=grayscale")
    box = page.locator("#search-form input")
    box.fill(
        'Caught RuntimeError in DataLoader worker process 3. File "C:\\my_zebras.py" ' * 200
        + f"{STORAGE_ERROR} <img src=x>"
    )
    box.press("Enter")
    expect(page.locator("#answer pre")).to_contain_text("put your own here")
    assert "zebras" not in page.url and not page.locator("#answer img").count()
    page.locator("#answer a").click()
    expect(page.locator("h2", has_text="The same bug with another message")).to_be_in_viewport()


def test_a_second_error_is_answered_and_back_retraces_each_step(site, page):
    start = f"{site.as_uri()}/cheat-sheet.html"
    page.goto(start)
    for error in (STACK_ERROR, STORAGE_ERROR):
        submit(page, error)
        expect(page.locator("#answer")).to_contain_text(explain(error).message)
    page.go_back()
    expect(page.locator("#answer")).to_contain_text(explain(STACK_ERROR).message)
    page.go_back()
    expect(page).to_have_url(start)
