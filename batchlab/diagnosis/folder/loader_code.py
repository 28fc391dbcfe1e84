"""Write a dataset and a loader for one folder, in plain PyTorch."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from textwrap import indent

from batchlab.diagnosis.folder.images import Picture
from batchlab.diagnosis.folder.layout import Layout

BATCH = 16
RESIZE = "v2.Resize((224, 224))"


def loader_code(
    root: str, layout: Layout, pictures: Mapping[Path, Picture], left_out: list[Path]
) -> str:
    photos = [pictures[file] for file in layout.files]
    ranges = [picture.value_range for picture in photos if picture.value_range]
    imports = [
        "from glob import glob",
        "from pathlib import Path",
        "",
        *(["import numpy as np"] if ranges or layout.masks else []),
        "import torch",
        "from PIL import Image, ImageOps",
        *(["from torchvision import tv_tensors"] if layout.masks else []),
        "from torchvision.transforms import v2",
    ]
    is_one_size = len({picture.header.upright_size for picture in photos}) == 1
    steps = ["v2.ToImage()", *([] if is_one_size else [RESIZE])]
    as_floats = (
        "{tv_tensors.Image: torch.float32, 'others': None}" if layout.masks else "torch.float32"
    )
    steps.append(f"v2.ToDtype({as_floats}, scale=True)")
    load = "\n".join([*_load_image(photos, ranges), *_return_sample(layout, pictures)])
    lines = [f"{' ' * 12}{step},\n" for step in steps]
    dataset = (
        "class Images(torch.utils.data.Dataset):\n"
        "    def __init__(self, files):\n"
        "        self.files = files\n"
        f"        self.transform = v2.Compose([\n{''.join(lines)}        ])\n\n"
        "    def __len__(self):\n"
        "        return len(self.files)\n\n"
        "    def __getitem__(self, index):\n"
        f"{indent(load, ' ' * 8)}"
    )
    files = "\n".join(_files(root, layout, left_out))
    return "\n\n".join(["\n".join(imports), files, dataset, "\n".join(_loaders(layout))])


def _files(root: str, layout: Layout, left_out: list[Path]) -> Iterator[str]:
    wanted = layout.files + layout.masks
    yield f"root = Path({root!r}){'.expanduser()' if root.startswith('~') else ''}"
    depths = sorted({len(file.parts) for file in wanted})
    names = " + ".join(f"glob({'/'.join('*' * depth)!r}, root_dir=root)" for depth in depths)
    yield f"files = sorted(map(Path, {names}))"
    suffixes = sorted({file.suffix.lower() for file in wanted})
    yield f"files = [file for file in files if file.suffix.lower() in {suffixes!r}]"
    if named := [file.as_posix() for file in left_out if len(file.parts) in depths]:
        entries = "".join(f"    {name!r},\n" for name in named)
        yield f"left_out = {{\n{entries}}}"
        yield "files = [file for file in files if file.as_posix() not in left_out]"
    if layout.masks:
        is_mask = f"file.match({layout.mask_pattern!r})"
        yield f"masks = {{{_pair_name(layout)}: file for file in files if {is_mask}}}"
        yield f"files = [file for file in files if not {is_mask}]"
    if layout.class_level is not None:
        yield f"classes = sorted({{file.parts[{layout.class_level}] for file in files}})"


def _pair_name(layout: Layout) -> str:
    """Code for what an image and its mask have in common."""
    has_suffix = any(file.stem.endswith("_mask") for file in layout.files + layout.masks)
    stem = "file.stem.removesuffix('_mask')" if has_suffix else "file.stem"
    folders = "".join(f"file.parts[{level}], " for level in layout.shared_levels)
    return f"({folders}{stem})" if folders else stem


def _load_image(photos: list[Picture], ranges: list[tuple[float, float]]) -> Iterator[str]:
    yield "file = self.files[index]"
    yield "image = ImageOps.exif_transpose(Image.open(root / file))"
    if ranges:
        low, high = min(0, *(low for low, _ in ranges)), max(high for _, high in ranges)
        yield "if image.mode[0] in 'IF':  # more than 8 bits, up to this largest value"
        yield f"    pixels = np.interp(image, {(low, high or 1)}, (0, 255))"
        yield "    image = Image.fromarray(pixels.round().astype('uint8'))"
    if any(picture.is_transparent for picture in photos):
        yield "background = Image.new('RGBA', image.size, 'gray')  # black and white show on it"
        yield "image = Image.alpha_composite(background, image.convert('RGBA'))"


def _return_sample(layout: Layout, pictures: Mapping[Path, Picture]) -> Iterator[str]:
    if layout.masks:
        yield f"mask = ImageOps.exif_transpose(Image.open(root / masks[{_pair_name(layout)}]))"
        yield "mask = tv_tensors.Mask(np.array(mask, dtype='int64'))"
        if all(pictures[mask].is_black_and_white for mask in layout.masks):
            yield "mask[mask == 255] = 1  # these masks hold only 0 and 255"
        yield "return self.transform(image.convert('RGB'), mask)"
    elif layout.class_level is None:
        yield "return self.transform(image.convert('RGB')), file.as_posix()"
    else:
        label = f"classes.index(file.parts[{layout.class_level}])"
        yield f"return self.transform(image.convert('RGB')), {label}"


def _loaders(layout: Layout) -> Iterator[str]:
    if not layout.splits:
        has_targets = bool(layout.masks) or layout.class_level is not None
        shuffle = ", shuffle=True" if has_targets else ""
        yield f"loader = torch.utils.data.DataLoader(Images(files), batch_size={BATCH}{shuffle})"
        return
    training = next((s for s in layout.splits if s.lower().startswith("train")), layout.splits[0])
    yield "loaders = {}"
    yield f"for split in {layout.splits!r}:"
    yield f"    part = [file for file in files if file.parts[{layout.split_level}] == split]"
    yield "    loaders[split] = torch.utils.data.DataLoader("
    yield f"        Images(part), batch_size={BATCH}, shuffle=split == {training!r}"
    yield "    )"
    yield f"loader = loaders[{training!r}]"
