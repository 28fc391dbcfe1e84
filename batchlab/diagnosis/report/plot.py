"""Draw a report."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from batchlab.diagnosis.report.report import Spread
from batchlab.errors.text import printable

MOST_PREVIEWS = 6
BLUE, RED = "#0072B2", "#D55E00"


def plot(spread: Spread | None, odd: Mapping[int, str]) -> Figure:
    """The sizes on the left, and on the right those `odd` samples that are pictures."""
    figure = plt.figure(figsize=(8.6, 3.9), dpi=100, facecolor="white", layout="constrained")
    plt.close(figure)  # or a notebook would show it twice
    if spread is None:
        figure.text(0.5, 0.5, "No field of these samples has a size.", ha="center")
        return figure
    pictures: dict[int, np.ndarray] = {}
    for index in sorted(odd.keys() & spread.pictures.keys())[:MOST_PREVIEWS]:
        with suppress(ValueError, TypeError):  # it may be None, or no picture
            pictures[index] = _pixels(spread.pictures[index])
    columns = min(len(pictures), 3)
    grid = figure.add_gridspec(2, 1 + columns, width_ratios=[3] + [1] * columns)
    _draw_sizes(figure.add_subplot(grid[:, 0]), spread, odd)
    for number, (index, pixels) in enumerate(pictures.items()):
        axes = figure.add_subplot(grid[number // 3, 1 + number % 3], xticks=[], yticks=[])
        axes.imshow(pixels, cmap="gray")
        axes.set_title(f"sample {index}\n{odd[index]}", size=11)
    return figure


def _draw_sizes(axes: Axes, spread: Spread, odd: Mapping[int, str]) -> None:
    is_plane = all(len(size) == 2 for size in spread.sizes.values())
    usual = [size for index, size in spread.sizes.items() if index not in odd]
    groups = [usual, [size for index, size in spread.sizes.items() if index in odd]]
    labels = [f"{name} ({len(group):,})" for name, group in zip(["usual", "at fault"], groups)]
    labels = labels if groups[1] else [f"samples ({len(groups[0]):,})", ""]
    if is_plane:
        for group, label, colour, marker in zip(groups, labels, [BLUE, RED], "ox"):
            if counts := Counter(group):
                heights, widths = zip(*counts)
                areas = 30 + 12 * np.sqrt(np.minimum(list(counts.values()), 400))
                axes.scatter(widths, heights, areas, colour, marker=marker, alpha=0.8, label=label)
        reach = 1.12 * max(map(max, spread.sizes.values())) or 1
        axes.set(xlim=(0, reach), ylim=(0, reach))
    else:
        lengths = [[size[0] for size in group] for group in groups]
        axes.hist(lengths, bins=20, stacked=True, color=[BLUE, RED], label=labels)
    axes.set_xlabel("width" if is_plane else "count or length", size=11)
    axes.set_ylabel("height" if is_plane else "samples", size=11)
    axes.set_title(printable(spread.title), size=11, weight="bold", loc="left", parse_math=False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.figure.legend(loc="outside lower left", ncols=2, frameon=False, fontsize=11)


def _pixels(image: Any) -> np.ndarray:
    """Floats from 0 to 1, as (H, W) or (H, W, 3), of a size that is quick to draw."""
    if isinstance(image, Path):
        image = Image.open(image)
    if isinstance(image, Image.Image) and not image.mode.startswith(("I", "F")):
        image = image.convert("RGB")
    if isinstance(image, torch.Tensor):
        image = image.detach().cpu().float()
    pixels = np.asarray(image)
    if pixels.ndim == 3 and min(pixels.shape) <= 4:
        pixels = np.moveaxis(pixels, int(np.argmin(pixels.shape)), -1)
        pixels = pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., 0]
    if pixels.ndim < 2 or min(pixels.shape[:2]) < 5 or pixels.shape[2:] not in [(), (3,)]:
        raise ValueError(f"{pixels.shape} is not a picture")
    step = -(-max(pixels.shape) // 400)
    small = pixels[::step, ::step].astype(float)
    return np.asarray((small - small.min()) / (np.ptp(small) or 1))
