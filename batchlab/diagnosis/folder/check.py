"""What is wrong with a folder of images, and what each fix would cost."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from batchlab.batching.headers import Header
from batchlab.batching.sampler import BucketBatchSampler
from batchlab.diagnosis.field import grouped, has_majority, odd_ones, outliers, tally
from batchlab.diagnosis.folder.images import Listing, Picture, list_images, read_picture
from batchlab.diagnosis.folder.layout import Layout, layout_of
from batchlab.diagnosis.folder.loader_code import BATCH, RESIZE, loader_code
from batchlab.diagnosis.report.finding import Finding, make_finding
from batchlab.diagnosis.report.render import Block
from batchlab.diagnosis.report.report import Report, Spread
from batchlab.diagnosis.rules import CAUSES
from batchlab.diagnosis.scan.scan import progress_bar
from batchlab.errors.shapes import size_cause
from batchlab.errors.text import describe, plural

FOLDERS = "guides/your_own_data.ipynb#Diagnose-a-folder"


class Problem(NamedTuple):
    cause: str
    files: list[Path]
    message: str
    advice: str


def diagnose_folder(given: str, limit: int | None, progress: bool) -> Report:
    folder = Path(os.path.expanduser(given))  # noqa: PTH111 (Path's raises on "~data")
    listing = list_images(folder)
    pictures, errors, stopped = _read(folder, listing.files, limit, progress)
    broken = [file for files in errors.values() for file in files]
    faults = [Problem("load-error", files, *reason) for reason, files in errors.items()]
    cautions = list(_about_other_files(listing, len(pictures)))
    summary = {"Not read": listing.others} if listing.skipped else {}
    code = ""
    if pictures:
        layout = layout_of(pictures)
        photos = {file: pictures[file] for file in sorted(layout.files + layout.strays)}
        faults += _mismatches(photos, has_annotations=listing.skipped.total() > 0)
        cautions = [*_cautions(photos, layout), *cautions]
        summary |= {"Masks": plural(len(layout.masks), "file")} if layout.masks else {}
        summary |= _figures([picture.header for picture in photos.values()])
        # After a partial scan, neither the layout nor the broken files are known.
        if not stopped:
            code = loader_code(given, layout, pictures, sorted(broken + layout.strays))

    index = {file: number for number, file in enumerate(listing.files)}

    def finding(problem: Problem, code: str) -> Finding:
        return make_finding(
            cause=problem.cause,
            indices=[index[file] for file in problem.files],
            files=[str(folder / file) for file in problem.files],
            message=problem.message,
            advice=problem.advice,
            lesson=FOLDERS if problem.cause == "layout" else CAUSES[problem.cause],
            code=code,
        )

    sizes = {index[file]: picture.header.size for file, picture in pictures.items()}
    odd = (file for problem in faults + cautions for file in problem.files if file in pictures)
    previews = {index[file]: folder / file for file in odd}
    sentence = "This loads the folder as it is, and changes no file."
    return Report(
        findings=[finding(problem, code) for problem in faults],
        warnings=[finding(problem, "") for problem in cautions],
        checked=len(pictures) + len(broken),
        fix=code if faults or cautions else "",
        _stopped=stopped,
        _summary=summary,
        _spread=Spread("Sizes as stored", sizes, previews) if sizes else None,
        _blocks=(Block(sentence, code),) if code else (),
        _names={},
    )


def _read(
    folder: Path, files: list[Path], limit: int | None, progress: bool
) -> tuple[dict[Path, Picture], dict[tuple[str, str], list[Path]], str]:
    """The sound files, the others by their reason, and why it stopped if it did."""
    pictures: dict[Path, Picture] = {}
    errors: dict[tuple[str, str], list[Path]] = defaultdict(list)
    stopped = f"it reached the limit of {limit:,}" if limit and limit < len(files) else ""
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            for file in progress_bar(files[:limit], disable=not progress):
                try:
                    pictures[file] = read_picture(folder / file)
                except Exception as error:
                    errors[_reason(error, folder / file)].append(file)
    except KeyboardInterrupt:
        stopped = "it was interrupted"
    unread = len(files) - len(pictures) - sum(map(len, errors.values()))
    return pictures, errors, stopped and f"{stopped}, and did not read the other {unread:,} files"


def _reason(error: Exception, path: Path) -> tuple[str, str]:
    """Why a file did not open, and what to do."""
    replace = "Replace these files, or leave them out."
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        limit = f"{Image.MAX_IMAGE_PIXELS:,} pixels"
        return f"These are past Pillow's size limit of {limit}.", "Raise Image.MAX_IMAGE_PIXELS."
    if isinstance(error, Image.UnidentifiedImageError):
        with path.open("rb") as stream:
            if stream.read(12)[4:] in (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypmsf1"):
                advice = "Install pillow-heif and call its register_heif_opener(), or convert them."
                return "These are HEIC files, which Pillow does not read by itself.", advice
    message = describe(error).replace(repr(str(path)), "").strip(": ")
    if "truncated" in message.lower():
        return "These files are cut short, as after a download that stopped.", replace
    return f"Opening them raised {message}.", replace


def _mismatches(photos: Mapping[Path, Picture], has_annotations: bool) -> Iterator[Problem]:
    files = list(photos)
    headers = [picture.header for picture in photos.values()]

    modes = grouped(enumerate(header.mode for header in headers))
    if len(modes) > 1:
        odd = outliers(modes, "RGB" if "RGB" in modes and not has_majority(modes) else None)
        advice = 'Open each with .convert("RGB").'
        if any(picture.is_transparent for picture in photos.values()):
            advice += " Paste a transparent one onto a background first."
        message = f"The files have different modes: {tally(modes, most=8)}."
        yield Problem("channels", [files[place] for place in odd], message, advice)

    if deep := [file for file in files if photos[file].is_deep]:
        yield Problem(
            "dtype",
            deep,
            'These have more than 8 bits. convert("RGB") turns every gray value above 255 white, '
            "and of a color Pillow keeps the top 8 of 16 bits, so 12-bit or 14-bit values go dark.",
            "Scale their values by the range that they really use.",
        )

    sizes = grouped(enumerate(header.size for header in headers))
    message = f"The images differ in (height, width): {tally(sizes)}."
    if len({header.upright_size for header in headers}) > 1:
        advice = f"Use {RESIZE}, on any mask too. To keep every pixel, pad."
        advice += " If other files hold boxes, those must move too." if has_annotations else ""
        odd = odd_ones(sizes)
        message += "" if odd else " No size is the usual one, so there is no odd file to look for."
        cause = size_cause(sizes, has_majority(sizes)) if len(sizes) > 1 else "orientation"
        yield Problem(cause, [files[place] for place in odd], message, advice)
    elif len(sizes) > 1:
        turned = [file for file in files if photos[file].header.orientation >= 5]
        advice = "The sizes agree if you open them with ImageOps.exif_transpose(Image.open(path))."
        yield Problem("orientation", turned, message, advice)


def _cautions(photos: Mapping[Path, Picture], layout: Layout) -> Iterator[Problem]:
    if rotated := [file for file in photos if photos[file].header.orientation > 1]:
        message = "These have an EXIF rotation, which Image.open and ImageFolder ignore."
        yield Problem("orientation", rotated, message, "Apply it with ImageOps.exif_transpose.")
    if len(layout.splits) > 1:
        message = (
            f"The folders {', '.join(map(repr, layout.splits))} are splits. ImageFolder on the "
            "folder above them would take them for classes, and train on all of them."
        )
        yield Problem("layout", [], message, "Make one dataset for each, with one list of classes.")
    if layout.strays:
        problem = (
            "have no mask of their name and size"
            if layout.masks
            else "lie in no class folder, or in no split"
        )
        yield Problem(
            "layout", layout.strays, f"These {problem}.", "The code below leaves them out."
        )


def _about_other_files(listing: Listing, image_count: int) -> Iterator[Problem]:
    if hidden := listing.hidden:
        names = {path.name[:2] == "._": path.as_posix() for path in hidden}  # one of each kind
        message = (
            f"Hidden files and folders were skipped here: {len(hidden):,}, such as "
            f"{' and '.join(names.values())}. ImageFolder treats them as data, and fails."
        )
        yield Problem("load-error", [], message, "Use a loader that skips them, or move them away.")
    if listing.skipped.total() > 2 * image_count + 2 and image_count:
        message = f"Most of the folder was not read: {listing.others}."
        advice = "If those are your data, diagnose the dataset that loads them."
        yield Problem("type", [], message, advice)


def _figures(headers: list[Header]) -> dict[str, str]:
    """The sizes and modes, and what each fix would cost on images of these sizes."""
    by_size = grouped(enumerate(header.size for header in headers))
    modes = grouped(enumerate(header.mode for header in headers))
    figures = {"Sizes (height, width)": tally(by_size), "Modes": tally(modes, most=8)}
    if len(by_size) == 1:
        return figures
    sizes = np.array([header.size for header in headers])
    ratios = sizes.max(axis=1) / sizes.min(axis=1)

    def waste(**options: Any) -> str:
        plan = BucketBatchSampler(sizes, BATCH, num_replicas=1, shard=True, **options)
        padded = sum(len(batch) * float(sizes[batch].max(axis=0).prod()) for batch in plan)
        return f"{1 - sizes.prod(axis=1, dtype=float).sum() / padded:.0%} of the pixels are padding"

    return figures | {
        "Resize to a square": f"stretches the median image {np.median(ratios):.1f} times, "
        f"and the worst {ratios.max():.1f} times",
        "Crop to a square": f"cuts off {1 - (1 / ratios).mean():.0%} of the average image",
        f"Pad random batches of {BATCH}": waste(mix=1),
        f"Pad buckets of {BATCH}": waste(),
    }
