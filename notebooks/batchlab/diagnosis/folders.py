"""Diagnose a folder of images from their headers."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from batchlab.batching.headers import Header, read_header
from batchlab.batching.sampler import BucketBatchSampler
from batchlab.diagnosis.cautions import unrotated
from batchlab.diagnosis.faults import Fault
from batchlab.diagnosis.fields import has_majority, others, tally
from batchlab.diagnosis.findings import Writer
from batchlab.diagnosis.judging import load_errors
from batchlab.diagnosis.report import Report, Spread
from batchlab.diagnosis.scan import progress_bar
from batchlab.diagnosis.shapes import name_sizes
from batchlab.diagnosis.trials import describe_error

SUFFIXES = {
    ".avif", ".bmp", ".gif", ".heic", ".jfif", ".jp2", ".jpeg", ".jpg", ".pbm", ".pgm", ".png",
    ".ppm", ".tif", ".tiff", ".webp",
}  # fmt: skip
BATCH, SIDE = 16, 224


def diagnose_folder(folder: Path, limit: int | None, progress: bool) -> Report:
    files = _image_files(folder)
    headers: dict[int, Header] = {}
    errors: dict[str, list[int]] = defaultdict(list)
    stopped = f"it reached the limit of {limit:,}" if limit and limit < len(files) else ""
    wanted = files[:limit]
    try:
        with progress_bar(len(wanted), progress) as bar, warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            for index, file in enumerate(wanted):
                try:
                    headers[index] = read_header(file)
                except Exception as error:
                    errors[_reason(error, file)].append(index)
                bar.update()
    except KeyboardInterrupt:
        stopped = "it was interrupted"

    rotated = [index for index, header in headers.items() if header.orientation > 1]
    sizes: dict[tuple[int, ...], list[int]] = defaultdict(list)
    modes = defaultdict(list)
    for index, header in headers.items():
        sizes[header[:2]].append(index)
        modes[header.mode].append(index)
    writer = Writer(range(len(files)), dict(enumerate(files)))
    unopened = [_to_skip(fault, files) for fault in load_errors(errors)]
    findings = writer.write([*unopened, *_mixed_modes(modes), *_mixed_sizes(sizes, headers)])
    cautions = writer.write(list(unrotated(rotated, "Image.open and ImageFolder ignore it.")))
    checked = len(headers) + sum(map(len, errors.values()))
    if not headers:
        return Report(findings, cautions, checked, stopped)
    by_index = {index: header[:2] for index, header in headers.items()}
    summary = {"Sizes (height, width)": tally(sizes), "Modes": tally(modes, most=8)}
    summary |= _costs(np.array(list(by_index.values()))) if len(sizes) > 1 else {}
    spread = Spread("Sizes as stored", by_index, lambda index: _opened(files[index]))
    return Report(findings, cautions, checked, stopped, summary, spread)


def _image_files(folder: Path) -> list[str]:
    """Every image file below the folder, in sorted order. Hidden files and folders are skipped."""
    if not folder.exists():
        raise FileNotFoundError(f"there is no folder {str(folder)!r}")
    if not folder.is_dir():
        raise NotADirectoryError(f"{str(folder)!r} is a file: give the folder that holds it")

    def refuse(error: OSError) -> None:
        raise error

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        above = {place.resolve() for place in [here, *here.parents]}
        # A link to a folder above would never end.
        folders[:] = [f for f in folders if f[0] != "." and (here / f).resolve() not in above]
        paths = [here / n for n in names if n[0] != "." and Path(n).suffix.lower() in SUFFIXES]
        files += [path for path in paths if path.is_file() or not path.exists()]
    if not files:
        raise ValueError(f"{str(folder)!r} holds no image files ({', '.join(sorted(SUFFIXES))})")
    return list(map(str, sorted(files)))


def _opened(file: str) -> Image.Image:
    with Image.open(file) as image:
        return image.copy()


def _reason(error: Exception, file: str) -> str:
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        limit = f"{Image.MAX_IMAGE_PIXELS:,} pixels"
        return f"an error: the image is too large, past Pillow's size limit of {limit}"
    return describe_error(error).replace(repr(file), "").strip(": ")


def _to_skip(fault: Fault, files: list[str]) -> Fault:
    names = [files[index] for index in fault.odd]
    broken = repr(names) if len(names) <= 5 else "finding.files  # this one, from report.findings"
    advice = (
        f"# Replace these files if you can. To leave them out:\nbroken = {broken}\n"
        "paths = [path for path in paths if str(path) not in broken]"
    )
    return Fault(fault.cause, None, fault.odd, fault.message, advice=advice)


def _mixed_modes(modes: dict[str, list[int]]) -> Iterator[Fault]:
    if len(modes) > 1:
        is_rgb = "RGB" in modes and not has_majority(modes)
        message = f"The files have different modes: {tally(modes, most=8)}. They load differently."
        advice = '# In the dataset:\nimage = Image.open(path).convert("RGB")'
        if any(mode.startswith(("I", "F")) for mode in modes):
            message += " Some have more than 8 bits, which convert() clips."
            advice = "# In the dataset, with the lesson's function:\nimage = load_rgb(path)"
        yield Fault(
            "channels", None, others(modes, "RGB" if is_rgb else None), message, advice=advice
        )


def _mixed_sizes(
    sizes: dict[tuple[int, ...], list[int]], headers: dict[int, Header]
) -> Iterator[Fault]:
    if len(sizes) < 2:
        return
    cause, why, target = name_sizes(sizes, frozenset())
    message = f"The images differ in (height, width): {tally(sizes)}."
    odd = others(sizes)
    target = (SIDE, SIDE) if cause == "size" else target
    advice = f"# In the dataset:\nimage = v2.Resize({target})(image)"
    if len({header.upright_size for header in headers.values()}) == 1:
        odd = [index for index, header in headers.items() if header.orientation >= 5]
        why = " They would all agree if their EXIF rotation were applied."
        advice = "# In the dataset:\nimage = ImageOps.exif_transpose(Image.open(path))"
    yield Fault(cause, None, odd, message + why, advice=advice)


def _costs(sizes: np.ndarray) -> dict[str, str]:
    """What each fix would cost on images of these sizes."""
    ratios = sizes.max(axis=1) / sizes.min(axis=1)

    def waste(**options: Any) -> str:
        plan = BucketBatchSampler(sizes, BATCH, num_replicas=1, rank=0, **options)
        padded = sum(len(batch) * float(sizes[batch].max(axis=0).prod()) for batch in plan)
        return f"{1 - sizes.prod(axis=1, dtype=float).sum() / padded:.0%} of the pixels are padding"

    return {
        "Resize to a square": f"stretches the median image {np.median(ratios):.1f} times, "
        f"and the worst {ratios.max():.1f} times",
        "Crop to a square": f"cuts off {1 - (1 / ratios).mean():.0%} of the average image",
        f"Pad random batches of {BATCH}": waste(mix=1),
        f"Pad buckets of {BATCH}": waste(),
    }
