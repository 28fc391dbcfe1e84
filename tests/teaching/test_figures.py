"""nbval cannot see inside a picture, so these tests look at what is drawn."""

import base64
import io
import json
import re
from html import unescape

import numpy as np
import pytest
import torch
from matplotlib.patches import Rectangle
from PIL import Image

from batchlab.teaching import (
    canvas,
    explore,
    show,
    show_bars,
    show_batches,
    show_curves,
    show_diagram,
    show_sequences,
)
from batchlab.teaching.diagrams import DIAGRAMS
from batchlab.teaching.pictures import compose


@pytest.fixture
def drawn(monkeypatch):
    figures = []
    monkeypatch.setattr(canvas, "publish", lambda figure, *_, **__: figures.append(figure))
    return figures


def extents(axes):
    """Left, top, width and height of each image."""
    return [(x1, y1, x2 - x1, y2 - y1) for x1, x2, y2, y1 in (i.get_extent() for i in axes.images)]


def test_every_layout_and_range_draws_alike():
    image = torch.randint(256, (3, 4, 6), dtype=torch.uint8)
    for version in (image / 255, image.permute(1, 2, 0).numpy()):
        np.testing.assert_allclose(compose(version), compose(image), atol=1e-6)
    np.testing.assert_array_equal(compose(image[0]), compose(image[:1].expand(3, -1, -1)))


def test_only_labelled_pixels_are_tinted_and_only_padding_is_clear():
    mask, real = torch.tensor([[0, 1, 5, 255, 0]]), torch.tensor([[True] * 4 + [False]])
    [row] = compose(torch.zeros(1, 1, 5), mask, real)
    assert row[:, 3].tolist() == [1, 1, 1, 0, 0]
    assert not row[0, :3].any()
    assert len({tuple(pixel) for pixel in row[:3]}) == 3


def test_images_share_a_scale_and_boxes_sit_on_them(drawn):
    show([torch.zeros(3, 100, 200), torch.zeros(3, 50, 40)], boxes=[None, [[10, 20, 30, 50]]])
    [axes] = drawn[0].axes
    (_, _, wide, _), (left, top, narrow, _) = extents(axes)
    scale = wide / 200
    assert narrow == pytest.approx(40 * scale, abs=1)
    wanted = (left + 10 * scale, top + 20 * scale, 20 * scale, 30 * scale)
    assert axes.patches[-1].get_bbox().bounds == pytest.approx(wanted, abs=1)


def test_captions_are_stored_as_text_beside_a_real_picture(displayed):
    show({"red": torch.tensor([1.0, 0, 0]).view(3, 1, 1).expand(3, 8, 9)})
    assert displayed[0]["text/plain"] == "<Figure: red [3, 8, 9]>"
    picture = Image.open(io.BytesIO(base64.b64decode(displayed[0]["image/jpeg"])))
    red, green, _ = picture.getpixel((picture.width // 2, picture.height // 2))
    assert red > 240 and green < 15


def test_a_batch_is_framed_at_its_largest_height_and_width(drawn):
    show_batches([torch.zeros(1, 10, 30), torch.zeros(1, 20, 15)], {"plan": [[0, 1]]})
    [axes] = drawn[0].axes
    (_, _, width, _), (_, _, _, height) = extents(axes)
    frames = [p for p in axes.patches if isinstance(p, Rectangle) and p.get_hatch()][:2]
    assert [(frame.get_width(), frame.get_height()) for frame in frames] == [(width, height)] * 2


def test_masked_frames_are_left_clear(drawn):
    real = torch.tensor([[True, False, True]])
    show_sequences(torch.zeros(1, 3, 13), real)
    assert drawn[0].axes[0].images[0].get_array()[0, :, 3].tolist() == [1, 0, 1]


def test_charts_draw_their_values(drawn):
    show_bars({"score": {"a": [1.0, 3.0], "b": 5.0}})
    show_curves({"curve": {"p": (0.1, 0.2), "q": (0.3, 0.4)}}, "x", "y")
    bars, curve = (figure.axes[0] for figure in drawn)
    assert [bar.get_width() for bar in bars.patches] == [2, 5]
    assert bars.lines[0].get_xdata().tolist() == [1, 3]
    assert curve.lines[0].get_xydata().tolist() == [[0.1, 0.2], [0.3, 0.4]]


@pytest.mark.parametrize("name", DIAGRAMS)
def test_no_text_leaves_a_diagram(drawn, name):
    show_diagram(name)
    [figure] = drawn
    figure.draw_without_rendering()
    for text in filter(lambda text: text.get_text(), figure.axes[0].texts):
        assert all(figure.bbox.contains(*corner) for corner in text.get_window_extent().corners())


@pytest.mark.parametrize(
    ("values", "start", "stops"),
    [([4, 6, 9], 6, [4, 6, 9]), (range(4, 9, 4), 5, [4, 5, 8]), (range(1, 80), 1, range(1, 80, 2))],
)
def test_a_slider_holds_a_frame_for_each_value(displayed, values, start, stops):
    explore(lambda side: show([torch.zeros(3, side, 8)]), "<side>", values, start=start)
    [output] = displayed
    assert output["text/plain"] == f"<Figure: [3, {start}, 8]>"
    frames = dict(json.loads(unescape(re.search('data-frames="(.*?)"', output["text/html"])[1])))
    assert list(frames) == list(map(str, stops)) and len(set(frames.values())) == len(stops)
    assert f'src="{frames[str(start)]}"' in output["text/html"]
    assert "<side>" not in output["text/html"]
