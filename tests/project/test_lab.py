"""The installed course in JupyterLab, in a real browser."""

import io
import re
import subprocess
import time

import pytest
from PIL import Image
from playwright.sync_api import expect

from installs import Environment
from tools import LESSONS, name_of

pytestmark = pytest.mark.slow

SLIDE = "section.present section.present"
# What is wrong with the slide on show: parts that leave the screen or their box, and small text.
FAULTS = """slide => [...slide.querySelectorAll('.jp-Cell, img, pre, p, td, li, .cm-content')]
    .filter(part => part.checkVisibility() && part.offsetHeight)
    .flatMap(part => {
        const box = part.getBoundingClientRect(), name = (part.innerText || 'a figure').slice(0, 50)
        const isText = !part.matches('.jp-Cell, img')
        if (box.top < 0 || box.left < 0 || box.bottom > innerHeight || box.right > innerWidth)
            return ['cut off: ' + name]
        if (isText && part.scrollWidth > part.clientWidth + 2) return ['too wide: ' + name]
        if (isText && parseFloat(getComputedStyle(part).fontSize) < 18) return ['small: ' + name]
        return []
    })"""


@pytest.fixture(scope="module")
def address(tmp_path_factory, wheel):
    """What `batchlab start` prints."""
    folder = tmp_path_factory.mktemp("lab")
    environment = Environment(folder / "environment").install(wheel)
    quiet = ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command = [environment.command, "start", "--no-browser", "--expose-app-in-browser", *quiet]
    with (folder / "log").open("w") as log:
        options = {"cwd": folder, "env": environment.variables, "stdout": log, "stderr": log}
        server = subprocess.Popen(command, **options)
    try:
        for _ in range(600):
            said = (folder / "log").read_text()
            if found := re.search(r"http://127\.0\.0\.1:\d+/\S*token=\w+", said):
                break
            assert server.poll() is None, said
            time.sleep(0.1)
        assert found, said
        yield found[0]
    finally:
        server.terminate()
        server.wait(60)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        context.set_default_timeout(120_000)
        context.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())
        yield context.new_page()


def command(page, name, **arguments):
    page.evaluate("([name, x]) => { jupyterapp.commands.execute(name, x) }", [name, arguments])


def wait_for_the_kernel(page, lesson):
    page.wait_for_function(
        """name => { const context = window.jupyterapp?.shell.currentWidget?.sessionContext
                     return context?.path == name && context.kernelDisplayStatus == 'idle' }""",
        arg=lesson.name,
    )


def open_deck(page, address, name):
    page.goto(re.sub(r"/lab[^?]*", f"/rise/{name}", address))
    page.wait_for_selector(SLIDE)
    # A deck that is still starting goes back to its first slide.
    page.wait_for_function("document.getElementById('rise-custom-css').sheet")


def go_to_slide_with(page, selector):
    slide = page.locator(f"section[id^=slide-]:has({selector})").first.get_attribute("id")
    number = slide.split("-")[1]
    go = f"(location.hash = '#/{number}') && document.querySelector('#{slide}.present')"
    page.wait_for_function(go, polling=1000)
    return slide


def move_the_slider(page):
    picture = page.locator(".batchlab-slider img")
    picture.evaluate("picture => { picture.src = 'data:,' }")
    page.locator(".batchlab-slider input").click(position={"x": 5, "y": 5})
    expect(page.locator(".batchlab-slider b")).to_have_text("80")
    expect(picture).to_have_attribute("src", re.compile("^data:image/webp"))


@pytest.mark.second_run
def test_a_deck_links_to_another_whose_slider_works_unrun(address, page):
    open_deck(page, address, "guides/choosing_a_fix.ipynb")
    go_to_slide_with(page, "a[href*='Resize-and-then-center-crop']")
    with page.expect_popup() as opened:
        page.locator(f"{SLIDE} a[href*='Resize-and-then-center-crop']").first.click()
    page = opened.value
    expect(page.locator(f"{SLIDE} h2")).to_contain_text("Resize and then", timeout=120_000)
    for key in ("ArrowRight", "Space", "PageDown"):  # the slider must not keep the presenter's keys
        slide = go_to_slide_with(page, ".batchlab-slider")
        page.locator(".batchlab-slider input").evaluate("slider => { slider.value = 3 }")
        move_the_slider(page)
        if key == "ArrowRight":
            page.locator(".batchlab-slider input").blur()  # while it has the focus, arrows move it
        page.keyboard.press(key)
        expect(page.locator(SLIDE)).not_to_have_id(slide)


@pytest.mark.second_run
def test_a_deck_opened_by_its_address_runs_a_cell_that_needs_those_above(address, page):
    open_deck(page, address, LESSONS[2].name)
    go_to_slide_with(page, ".cm-content:has-text('def keep_tags')")
    page.locator(f"{SLIDE} .cm-content", has_text="def keep_tags").click()
    for addition, printed in [("tagged.append(0); print(len(tagged) * 111)", "333"), ("", "444")]:
        page.keyboard.press("Control+End")
        page.keyboard.insert_text(f"\n{addition}")
        page.keyboard.press("Control+Enter")  # the second time, the cells above must not run again
        expect(page.locator(f"{SLIDE} .jp-OutputArea").last).to_contain_text(
            printed, timeout=60_000
        )
        page.locator(f"{SLIDE} .cm-content", has_text="def keep_tags").click()


@pytest.mark.second_run
def test_full_screen_has_no_black_bars_and_outlasts_a_link_within_the_deck(address, page):
    open_deck(page, address, "guides/your_own_data.ipynb")
    page.evaluate("window.typed = 'kept'; document.querySelector('div.reveal').requestFullscreen()")
    page.wait_for_function("document.fullscreenElement")
    assert Image.open(io.BytesIO(page.screenshot())).getpixel((2, 300))[:3] == (255, 255, 255)
    page.locator(SLIDE).get_by_role("link", name="on yours").click()
    expect(page.locator(f"{SLIDE} h2")).to_contain_text("Now your own data")
    assert page.evaluate("document.fullscreenElement && window.typed") == "kept"


def test_a_fresh_kernel_says_to_run_the_cells_above(address, page):
    page.goto(address)
    wait_for_the_kernel(page, LESSONS[0])
    outputs = page.evaluate(
        """async () => {
            const seen = [], { kernel } = jupyterapp.shell.currentWidget.sessionContext.session
            const future = kernel.requestExecute({ code: 'never_defined' })
            future.onIOPub = message => seen.push(message.content.text)
            await future.done
            return seen.join('')
        }"""
    )
    assert "Run All Above" in outputs


@pytest.mark.second_run
@pytest.mark.weights
def test_run_a_lesson_move_its_slider_and_start_its_slides(address, page):
    page.goto(address)
    wait_for_the_kernel(page, LESSONS[0])
    command(page, "docmanager:open", path=LESSONS[4].name)
    wait_for_the_kernel(page, LESSONS[4])
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    cells = page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells")
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert not [o for cell in code for o in cell["outputs"] if o["output_type"] == "error"]

    place = next(i for i, cell in enumerate(cells) if "explore(crop_receipt" in cell["source"])
    page.evaluate("i => jupyterapp.shell.currentWidget.content.scrollToItem(i, 'end')", place)
    move_the_slider(page)

    command(page, "RISE:preview")
    slide = page.frame_locator("iframe").locator(SLIDE)
    expect(slide).to_be_visible(timeout=120_000)

    # The slides share the kernel, so a cell can be run again on its slide.
    starts = [c["metadata"].get("slideshow", {}).get("slide_type") == "slide" for c in cells]
    slide.evaluate("(_, n) => { location.hash = '#/' + n }", sum(starts[: place + 1]) - 1)
    slide.locator(".cm-content", has_text="explore(crop_receipt").click()
    page.keyboard.press("Control+End")
    page.keyboard.insert_text("\nprint(len(photos) * 1111)")
    page.keyboard.press("Control+Enter")
    expect(slide.locator(".jp-OutputArea")).to_contain_text("4444", timeout=60_000)


@pytest.mark.second_run
@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_every_slide_is_whole_and_legible(address, page, lesson):
    open_deck(page, address, name_of(lesson))
    faults, slides = [], page.locator(".slides section section")
    assert slides.count() > 5
    for number in range(slides.count()):
        page.evaluate("number => { location.hash = '#/' + number }", number)
        slide = page.locator(f"#slide-{number}-0.present")
        expect(slide.locator(".jp-Cell").first).to_be_visible()
        faults += [(number, fault) for fault in slide.evaluate(FAULTS)]
    assert not faults, "\n".join(map(str, faults))
