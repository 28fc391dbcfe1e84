"""Fresh loaders in the format of fix_cases, written without seeing the tool (model-labelled)."""

import io
import os
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Its import would otherwise go online.

import albumentations as A
import datasets
import monai
import pandas as pd
import tokenizers
import torch
import transformers
import webdataset
from PIL import Image
from torch.nn.utils.rnn import pack_sequence
from torch.utils.data import BatchSampler, DataLoader, IterableDataset, WeightedRandomSampler
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader as GraphLoader
from torchvision import tv_tensors
from torchvision.datasets import ImageFolder
from torchvision.ops import masks_to_boxes
from torchvision.transforms import ToTensor

from fix_cases import Samples, noise, registry, tensors, tokens

CASES, case = registry()
SIZES = [(72, 96), (96, 64), (80, 80), (64, 112), (104, 72), (88, 120), (68, 92), (100, 76)]
LENGTHS = [13, 29, 7, 21, 34, 11, 18, 26]
COLOURS = [(200, 40, 40), (40, 40, 200)]
SCRATCH = tempfile.TemporaryDirectory()


# Reading batches, however they were put together.


def column(batch, *path):
    for key in path:
        listed = isinstance(key, str) and isinstance(batch, list | tuple)
        batch = [row[key] for row in batch] if listed else batch[key]
    return batch


def rows(batches, *path):
    """One tensor for each sample."""
    found = []
    for batch in batches:
        found += list(column(batch, *path))
    return [torch.as_tensor(row) for row in found]


def flat(value):
    return torch.cat([part.flatten().double() for part in tensors(value)])


def everything(dataset):
    if isinstance(dataset, IterableDataset):
        return list(dataset)
    return [dataset[index] for index in range(len(dataset))]


def intact(*keys, pad=(0,)):
    """Like `kept`, for several fields, streams and other padding values."""

    def values(parts):
        found = flat(parts)
        return found[~torch.isin(found, torch.tensor(pad).double())].sort().values

    def check(batches, dataset):
        for key in keys:
            before = values([sample[key] for sample in everything(dataset)])
            after = values([column(batch, key) for batch in batches])
            assert before.shape == after.shape and torch.allclose(before, after), f"{key} changed"

    return check


def planes(image):
    """A colour photo as channels first, from 0 to 1."""
    image = (image if image.shape[0] == 3 else image.movedim(-1, 0)).float()
    assert image.ndim == 3 and len(image) == 3, "not a colour photo"
    return image / 255 if image.max() > 2 else image


# Photos


def picture(i, size=(32, 32), mode="RGB"):
    return Image.new("RGB", size, COLOURS[i % 2]).convert(mode)


def folder():
    return Path(tempfile.mkdtemp(dir=SCRATCH.name))


def colours_match_labels(count, grey=0):
    def check(batches, dataset):
        images, labels = rows(batches, 0), rows(batches, 1)
        assert len(images) == len(labels) == count, "samples were lost"
        greys = 0
        for image, label in zip(map(planes, images), labels, strict=True):
            peak = image.amax((1, 2))
            if peak.max() - peak.min() < 0.01:
                greys += 1
            else:
                assert torch.allclose(peak, torch.tensor(COLOURS[label]) / 255, atol=0.12), "colour"
        assert greys == grey, "colour was lost"

    return check


def read_photo(path):
    return ToTensor()(Image.open(path)), int(path.stem[-1]) % 2


@case(("size", (0,)), check=colours_match_labels(8))
def image_folder_of_phone_photos():
    root = folder()
    for i, size in enumerate(SIZES):
        (root / f"class{i % 2}").mkdir(exist_ok=True)
        picture(i, size).save(root / f"class{i % 2}" / f"IMG_{i}.jpg")
    return DataLoader(ImageFolder(root, ToTensor()), 4, shuffle=True)


@case(("channels", (0,), (3, 8)))
def two_screenshots_with_alpha():
    root = folder()
    for i in range(10):
        picture(i, mode="RGBA" if i in (3, 8) else "RGB").save(root / f"shot{i}.png")
    return DataLoader(Samples(sorted(root.iterdir()), read_photo), 5)


@case(
    ("type", (0,)), ("channels", (0,), (6,)), ("size", (0,)), check=colours_match_labels(8, grey=1)
)
def pillow_then_sizes_then_grey():
    """Three faults, each behind the last."""
    items = [(picture(i, s, "L" if i == 6 else "RGB"), i % 2) for i, s in enumerate(SIZES)]
    return DataLoader(Samples(items), 4)


@case(("load-error", None, (7,)), check=colours_match_labels(9))
def half_downloaded_jpeg():
    root = folder()
    for i in range(10):
        picture(i, (96, 96)).save(root / f"scan{i}.jpg")
    (root / "scan7.jpg").write_bytes((root / "scan7.jpg").read_bytes()[:-60])
    return DataLoader(Samples(sorted(root.iterdir()), read_photo), 4)


@case(("none", (), (2, 9)), check=colours_match_labels(10))
def except_branch_returns_none():
    items = [None if i in (2, 9) else (ToTensor()(picture(i)), i % 2) for i in range(12)]
    return DataLoader(Samples(items), 4)


@case(("strides", (0,)), check=intact(0))
def bgr_to_rgb_by_slicing():
    frames = [(noise(i, 24, 24, 3) * 255).byte().numpy() for i in range(8)]
    return DataLoader(Samples(frames, lambda frame: (frame[:, :, ::-1], 1)), 4)


# Masks, boxes and keypoints. Object k is a bright rectangle in channel k of the photo.


def scene(i, size, count):
    height, width = size
    image, boxes = 0.25 * noise(i, 3, height, width), []
    for k in range(count):
        x, y = width * (1 + 3 * k) // 11, height * (1 + (k + i) % 3 * 2) // 10
        boxes.append([x, y, x + width // 4, y + height // 3])
        image[k, y : boxes[-1][3], x : boxes[-1][2]] = 1
    return image, torch.tensor(boxes, dtype=torch.float32)


def objects(images):
    found = torch.zeros(0, 4)
    for image in images:
        bright = planes(image) > 0.6
        edges = masks_to_boxes(bright[bright.flatten(1).any(1)]) + torch.tensor([0, 0, 1, 1])
        found = torch.cat([found, edges])
    return found


def boxes_frame_objects(image, boxes, labels, count):
    def check(batches, dataset):
        found = flat([column(batch, *boxes) for batch in batches]).view(-1, 4).float()
        found, truth = found[found[:, 2] > found[:, 0]], objects(rows(batches, image))
        assert len(rows(batches, image)) == len(dataset), "photos were lost"
        assert len(found) == len(truth) == count, "boxes were lost or invented"
        assert torch.allclose(found, truth, atol=3), "stale boxes"
        classes = flat([column(batch, *labels) for batch in batches])
        assert int((classes > 0).sum()) == count, "labels were lost or invented"

    return check


def detections(sizes, fewest=1):
    scenes = [scene(i, size, fewest + i % 3) for i, size in enumerate(sizes)]
    return [(x, {"boxes": boxes, "labels": torch.arange(len(boxes)) + 1}) for x, boxes in scenes]


@case(
    ("size", (0,)),
    ("count", (1, "boxes")),
    check=boxes_frame_objects(0, (1, "boxes"), (1, "labels"), 15),
)
def tv_tensor_boxes_with_the_default_collate():
    def wrap(sample):
        image, target = sample
        size = image.shape[-2:]
        boxes = tv_tensors.BoundingBoxes(target["boxes"], format="XYXY", canvas_size=size)
        return tv_tensors.Image(image), target | {"boxes": boxes}

    return DataLoader(Samples(detections(SIZES), wrap), 4)


@case(
    ("rank", ("bboxes",), (0, 3, 6)),
    ("count", ("bboxes",)),
    check=boxes_frame_objects("image", ("bboxes",), ("labels",), 7),
)
def background_photos_have_no_boxes():
    """An empty list became a tensor of shape [0]. These photos are sound."""
    items = detections([(64, 64)] * 8, fewest=0)
    items = [{"image": x, "bboxes": y["boxes"], "labels": y["labels"]} for x, y in items]
    return DataLoader(Samples(items), 4)


def stack_images_list_targets(batch):
    return torch.stack([image for image, _ in batch]), [target for _, target in batch]


@case(("size", (0,)))
def detection_collate_stacks_unequal_photos():
    return DataLoader(Samples(detections(SIZES)), 4, collate_fn=stack_images_list_targets)


def corners_stay_on_the_object(batches, dataset):
    points, images = rows(batches, "keypoints"), rows(batches, "image")
    assert len(images) == len(dataset), "photos were lost"
    for image, found in zip(images, points, strict=True):
        assert torch.allclose(found[:, :2].flatten(), objects([image])[0], atol=3), "stale points"
        assert found[:, 2].tolist() == [2, 1], "visibility was scaled"


@case(("size", ("image",)), check=corners_stay_on_the_object)
def keypoints_with_a_visibility_flag():
    items, flags = [], torch.tensor([[2.0], [1.0]])
    for i, size in enumerate(SIZES):
        image, box = scene(i, size, 1)
        items.append({"image": image, "keypoints": torch.cat([box.view(2, 2), flags], 1)})
    return DataLoader(Samples(items), 4)


def map_covers_object(image, field, value, allowed):
    def check(batches, dataset):
        images = rows(batches, image)
        assert len(images) == len(dataset), "photos were lost"
        for photo, found in zip(map(planes, images), rows(batches, field), strict=True):
            assert found.squeeze().shape == photo.shape[1:], "not the size of its photo"
            assert set(found.unique().tolist()) <= allowed, "values were invented"
            here, there = found.squeeze() == value, photo[0] > 0.6
            assert (here & there).sum() > 0.7 * (here | there).sum(), "off its object"

    return check


def arrays(i):
    image = scene(i, SIZES[i], 1)[0]
    mask = torch.where(image[0] == 1, 12, 3).byte().numpy()
    return {"image": (255 * image).byte().permute(1, 2, 0).contiguous().numpy(), "mask": mask}


@case(("size", ("image",)), check=map_covers_object("image", "mask", 12, {0, 3, 12, 255, -100, -1}))
def albumentations_longest_max_size_without_padding():
    steps = A.Compose([A.LongestMaxSize(96)])
    return DataLoader(Samples(range(8), lambda i: steps(**arrays(i))), 4)


@case(("pair", ("mask",)))
def albumentations_was_not_given_the_mask():
    """Padding the masks would make batches, and put every mask off its photo."""
    steps = A.Compose([A.Resize(64, 64), A.ToTensorV2()])

    def load(i):
        sample = arrays(i)
        return steps(image=sample["image"]) | {"mask": torch.from_numpy(sample["mask"]).long()}

    return DataLoader(Samples(range(8), load), 4)


@case(("size", ("image",)), check=map_covers_object("image", "depth", 7.5, {0, 7.5}))
def lidar_depth_beside_a_photo():
    """Zero means no return. Blending it with a distance invents surfaces."""
    images = [scene(i, size, 1)[0] for i, size in enumerate(SIZES)]
    return DataLoader(Samples([{"image": x, "depth": 7.5 * (x[:1] == 1)} for x in images]), 4)


# Text


def tokenizer(pad="[PAD]"):
    words = {"[PAD]": 0, "[UNK]": 1, "[EOS]": 2} | {f"w{i}": i + 2 for i in range(1, 500)}
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="[UNK]"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token=pad, eos_token="[EOS]", unk_token="[UNK]"
    )


def sentence(i):
    return " ".join(f"w{word}" for word in tokens(i, LENGTHS[i], 500))


def corpus(**columns):
    encoded = dict(tokenizer()([sentence(i) for i in range(8)]))
    more = {key: [make(i, n) for i, n in enumerate(LENGTHS)] for key, make in columns.items()}
    return datasets.Dataset.from_dict(encoded | more)


def model_ready(batches, dataset):
    intact("input_ids", pad=(0, 2))(batches, dataset)
    intact("attention_mask")(batches, dataset)
    for batch in batches:
        assert isinstance(batch, Mapping), "model(**batch) would fail"
        assert batch["input_ids"].shape == batch["attention_mask"].shape
        assert batch["input_ids"].dtype in (torch.int32, torch.int64), "ids are no integers"


@case(("length", ("labels",)))
def ner_tags_meet_data_collator_with_padding():
    """Tag 0 is a real class, and the first token is already ignored."""
    data = corpus(labels=lambda i, n: [-100] + [tag - 1 for tag in tokens(i, n - 1, 6)])
    return DataLoader(data, 4, collate_fn=transformers.DataCollatorWithPadding(tokenizer()))


@case(("length", ("input_ids",)), ("length", ("labels",)))
def summaries_meet_default_data_collator():
    data = corpus(labels=lambda i, n: tokens(i + 50, 3 + i % 5, 500))
    return DataLoader(data, 4, collate_fn=transformers.default_data_collator)


@case(("rank", ("input_ids",)), ("length", ("input_ids",)), check=model_ready)
def tokenized_one_by_one_with_return_tensors():
    """padding=True does nothing to one sentence, and each field is [1, n]."""
    encode = tokenizer()
    data = Samples(range(8), lambda i: encode(sentence(i), padding=True, return_tensors="pt"))
    return DataLoader(data, 4)


@case(("collate-fn", None))
def gpt_tokenizer_has_no_pad_token():
    collate = transformers.DataCollatorForLanguageModeling(tokenizer(pad=None), mlm=False)
    return DataLoader(corpus(), 4, collate_fn=collate)


@case(("type", ("label",)))
def class_names_were_never_encoded():
    """This column of strings is the target, so it must not be dropped."""
    data = corpus(label=lambda i, n: "positive" if i % 3 else "negative")
    return DataLoader(data, 4, collate_fn=transformers.DataCollatorWithPadding(tokenizer()))


# Audio, video, volumes


def no_sound_lost(batches, dataset):
    before = flat([sample["waveform"] for sample in everything(dataset)]).unique()
    after = flat([column(batch, "waveform") for batch in batches]).unique()
    assert torch.equal(before, after[after != 0]), "the sound changed"
    assert flat([column(b, "sample_rate") for b in batches]).tolist() == [16000] * 8


@case(("channels", ("waveform",), (3, 7)), ("length", ("waveform",)), check=no_sound_lost)
def stereo_clips_behind_unequal_lengths():
    """Both channels are alike, so mixing down, repeating and padding all pass."""
    clips = [noise(i, 1, 200 * n).repeat(1 + (i % 4 == 3), 1) for i, n in enumerate(LENGTHS)]
    return DataLoader(Samples([{"waveform": x, "sample_rate": 16000} for x in clips]), 4)


@case(("length", (0,)), check=intact(0, 1, pad=(0, -1, -100)))
def mel_frames_and_a_transcript():
    items = [(noise(i, 9 * n, 80), torch.tensor(tokens(i, n, 29))) for i, n in enumerate(LENGTHS)]
    return DataLoader(Samples(items), 4, num_workers=1)


@case(("length", ("video",)), check=intact("video", "label"))
def clips_of_one_to_five_frames():
    """A clip of 1, 3 or 4 frames is no grey, colour or RGBA photo."""
    counts = [3, 4, 1, 3, 5, 3, 4, 2]
    items = [{"video": noise(i, n, 3, 16, 16), "label": i + 1} for i, n in enumerate(counts)]
    return DataLoader(Samples(items), 4)


def scans(steps):
    items = []
    for i, shape in enumerate([(20, 20, 12), (24, 18, 15), (20, 22, 10), (18, 18, 17)]):
        image = noise(i, *shape)
        items.append({"image": 900 * image, "label": (image > 0.5) * 2 + (image > 0.8) * 2})
    first = monai.transforms.EnsureChannelFirstd(["image", "label"], channel_dim="no_channel")
    return monai.data.Dataset(items, monai.transforms.Compose([first, *steps]))


@case(("size", ("image",)))
def monai_scans_of_many_shapes():
    return monai.data.DataLoader(scans([]), batch_size=2)


# Graphs, latents, tables


def ring(i):
    nodes = torch.arange(4 + i)
    edges = torch.stack([nodes, nodes.roll(1)])
    return Data(x=noise(i, len(nodes), 6), edge_index=edges, y=torch.tensor([i % 2]))


@case(("type", ()))
def graphs_in_the_plain_loader():
    return DataLoader([ring(i) for i in range(8)], 4)


@case(("collate-fn", None))
def one_molecule_lacks_edge_attr():
    graphs = [ring(i) for i in range(8)]
    for graph in graphs[:6] + graphs[7:]:
        graph.edge_attr = torch.ones(graph.num_edges, 2)
    return GraphLoader(graphs, batch_size=4)


@case(
    ("size", ("latents",)), ("length", ("prompt_embeds",)), check=intact("latents", "prompt_embeds")
)
def half_precision_latents_and_prompts():
    """Three channels do not make these a photo, and the prompts differ as well."""
    items = [
        {"latents": (6 * noise(i, 3, h // 4, w // 4) - 3).half(), "prompt_embeds": noise(i, n, 32)}
        for i, ((h, w), n) in enumerate(zip(SIZES, LENGTHS, strict=True))
    ]
    return DataLoader(Samples(items), 4)


class Table(Samples):
    def __getitem__(self, index):
        return self.transform(self.items, index)


def table():
    return pd.DataFrame(noise(0, 16, 4).numpy(), columns=["age", "income", "debt", "score"])


@case(("type", (0,)))
def row_is_still_a_pandas_series():
    return DataLoader(Table(table(), lambda frame, i: (frame.iloc[i], i % 2)), 4)


@case(("load-error", None, (2, 5, 9)))
def frame_keeps_its_index_after_the_split():
    """Skipping the missing labels would silently lose sound rows."""
    train = table().drop(index=[2, 5, 9])
    return DataLoader(Table(train, lambda frame, i: torch.tensor(frame.loc[i].tolist())), 4)


# Streams, samplers, collate functions


def shard(sizes):
    path = folder() / "train-000.tar"
    with tarfile.open(path, "w") as archive:
        for i, size in enumerate(sizes):
            picture(i, size).save(png := io.BytesIO(), "PNG")
            for suffix, data in (("png", png.getvalue()), ("cls", b"%d" % (i % 2))):
                entry = tarfile.TarInfo(f"{i:04}.{suffix}")
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    stream = webdataset.WebDataset(str(path), shardshuffle=False)
    return stream.decode("torchrgb").to_tuple("png", "cls")


@case(("size", (0,)), check=colours_match_labels(8))
def webdataset_shard_of_many_sizes():
    return DataLoader(shard(SIZES), 4)


@case(("length", ("input_ids",)), check=model_ready)
def streamed_corpus_without_a_collator():
    return DataLoader(corpus().to_iterable_dataset().with_format("torch"), 4)


@case(("sampler", None, ([0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11])))
def batch_sampler_passed_as_sampler():
    data = Samples([(noise(i, 5), i % 2) for i in range(12)])
    return DataLoader(data, sampler=BatchSampler(range(12), 4, drop_last=False))


@case(("sampler", None))
def weights_counted_before_the_split():
    data = Samples([(noise(i, 5), i % 2) for i in range(20)])
    seeded = torch.Generator().manual_seed(0)
    return DataLoader(data, 4, sampler=WeightedRandomSampler([1.0] * 40, 40, generator=seeded))


@case(("collate-fn", None))
def collate_unpacks_two_of_three():
    """The dataset gained a file name, and the collate function was not told."""
    items = [(noise(i, 3, 16, 16), i % 2, f"{i}.jpg") for i in range(8)]
    return DataLoader(Samples(items), 4, collate_fn=stack_images_list_targets)


@case(("dtype", (0,), (5, 10)))
def cached_photos_skip_the_scaling():
    """Nothing is raised: stacking casts the bytes, and leaves them 255 times too bright."""
    photos = [ToTensor()(picture(i)) for i in range(12)]
    items = [((255 * x).byte() if i in (5, 10) else x, i % 2) for i, x in enumerate(photos)]
    return DataLoader(Samples(items), 4)


# Healthy


@case()
def seq2seq_collator_pads_the_labels():
    data = corpus(labels=lambda i, n: tokens(i, 3 + i % 5, 500))
    return DataLoader(data, 4, collate_fn=transformers.DataCollatorForSeq2Seq(tokenizer()))


@case()
def raw_text_is_tokenized_in_the_collate():
    encode = tokenizer()
    data = Samples(range(8), sentence)
    return DataLoader(data, 4, collate_fn=lambda b: encode(b, padding=True, return_tensors="pt"))


@case()
def detection_with_background_photos():
    items = [(x, y | {"boxes": y["boxes"].view(-1, 4)}) for x, y in detections(SIZES, fewest=0)]
    return DataLoader(Samples(items), 4, collate_fn=lambda batch: tuple(zip(*batch, strict=True)))


@case()
def graphs_in_their_own_loader():
    return GraphLoader([ring(i) for i in range(8)], batch_size=3, shuffle=True)


@case()
def monai_gives_two_crops_for_each_scan():
    crop = monai.transforms.RandSpatialCropSamplesd(["image", "label"], (8, 8, 8), num_samples=2)
    return monai.data.DataLoader(scans([crop]), batch_size=2)


@case()
def webdataset_batches_itself_with_a_short_end():
    return DataLoader(shard([(32, 32)] * 10).batched(4), batch_size=None)


@case()
def aspect_ratio_buckets():
    items = [(noise(i, 3, *SIZES[i % 3]), i % 2) for i in range(12)]
    return DataLoader(Samples(items), batch_sampler=[list(range(k, 12, 3)) for k in range(3)])


@case()
def super_resolution_pairs():
    items = [{"image": noise(i, 3, 24, 24), "target": noise(i, 3, 72, 72)} for i in range(8)]
    return DataLoader(Samples(items), 4)


@case()
def slides_one_bag_at_a_time():
    return DataLoader(Samples([(noise(n, 5 * n, 64), n % 2) for n in LENGTHS]), 1, shuffle=True)


@case()
def visits_packed_for_an_lstm():
    data = Samples([noise(n, n, 7) for n in LENGTHS])
    return DataLoader(data, 4, collate_fn=lambda b: pack_sequence(b, enforce_sorted=False))


@case()
def albumentations_crops_photo_and_mask():
    steps = A.Compose([A.RandomCrop(48, 48), A.HorizontalFlip(), A.Normalize(), A.ToTensorV2()])
    return DataLoader(Samples(range(8), lambda i: steps(**arrays(i))), 3)


@case()
def point_clouds_concatenated_with_offsets():
    def join(batch):
        return {"points": torch.cat(batch), "offset": torch.tensor([*map(len, batch)]).cumsum(0)}

    return DataLoader(Samples([noise(n, 10 * n, 3) for n in LENGTHS]), 4, collate_fn=join)
