"""What the guides on workers, GPUs, memory and forum questions say, and do not run themselves."""

import json
import sys

import pytest
import torch
import torch.distributed as dist
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import datasets
from torchvision.transforms import v2

from batchlab import pad, teaching
from batchlab.teaching import frameworks
from batchlab.teaching.temporary_modules import writefile_temp
from tools.taught import definitions

pytestmark = pytest.mark.slow


@pytest.mark.skipif(
    not torch.backends.cuda.is_built() or torch.accelerator.is_available(),
    reason="scatter takes the CPU, as -1, only in a CUDA build with no GPU",
)
def test_data_parallel_cuts_a_list_as_the_guide_does():
    images = [torch.rand(3, 4, 5), torch.rand(3, 6, 2)]
    by_hand = list(zip(*(image.chunk(2) for image in images)))
    torch.testing.assert_close(torch.nn.parallel.scatter(images, [-1, -1]), by_hand)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="pinning needs a GPU")
def test_the_loader_pins_lists_and_padded_batches():
    loader = DataLoader([torch.ones(2)], collate_fn=lambda b: (b, pad(b, 0)), pin_memory=True)
    [(as_list, padded)] = loader
    assert as_list[0].is_pinned() and padded.data.is_pinned()
    assert definitions("workers")["to_device"]([padded], "cuda")[0].mask.is_cuda


def test_coco_target_feeds_a_detector_from_the_real_coco_detection(tmp_path):
    pytest.importorskip("pycocotools")
    boxes = [([5, 6, 20, 10], 0), ([1, 1, 30, 30], 1), ([8, 8, 0, 4], 0)]
    objects = [
        {"id": n, "image_id": 1, "category_id": 90, "bbox": box, "iscrowd": crowd}
        for n, (box, crowd) in enumerate(boxes)
    ]
    images = [{"id": n, "file_name": f"{n}.png"} for n in (1, 2)]
    for image in images:
        Image.new("RGB", (40 * image["id"], 40)).save(tmp_path / image["file_name"])
    (tmp_path / "coco.json").write_text(json.dumps({"images": images, "annotations": objects}))
    to_float = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])
    coco_target = definitions("forum")["coco_target"]
    coco = datasets.CocoDetection(tmp_path, tmp_path / "coco.json", to_float, coco_target)

    photos, targets = zip(coco[0], coco[1])
    assert [target["boxes"].tolist() for target in targets] == [[[5, 6, 25, 16]], []]
    assert [target["labels"].tolist() for target in targets] == [[90], []]
    assert all(loss.isfinite() for loss in teaching.small_detector(90)(photos, targets).values())


def test_packed_samples_get_the_outputs_that_they_get_alone():
    guide = definitions("memory")
    model, samples = guide["Attention"](), [torch.randn(length, 16) for length in (1, 9, 4, 12, 7)]
    rows = guide["pack"](samples, 12)
    assert sorted(len(sample) for row in rows for sample in row) == [1, 4, 7, 9, 12]
    for row in rows:
        alone = torch.cat([model(*guide["collate"]([sample]))[0] for sample in row])
        tokens, visible = guide["join"](row, 12)
        torch.testing.assert_close(model(tokens[None], visible[None])[0, : len(alone)], alone)
    with pytest.raises(ValueError, match="length 12"):
        guide["pack"](samples, 11)


class EpochNumbers:
    """A batch sampler whose every index is the epoch that it was last told."""

    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter([[self.epoch]] * 2)


def epochs_under_accelerate():
    reachable = EpochNumbers()
    reachable.sampler = reachable
    return [frameworks.accelerate_epochs(sampler) for sampler in (EpochNumbers(), reachable)]


@pytest.mark.second_run
def test_on_two_ranks_accelerate_finds_set_epoch_only_under_sampler():
    for plain, reachable in teaching.on_two_ranks(epochs_under_accelerate):
        assert (plain, reachable) == ([[[0]]] * 3, [[[0]], [[1]], [[2]]])


def fail_on_rank_one():
    if dist.get_rank() == 1:
        raise KeyError("rank one")
    dist.barrier()


@pytest.mark.second_run
def test_the_error_of_the_rank_that_failed_first_is_raised():
    with pytest.raises(KeyError, match="rank one"):
        teaching.on_two_ranks(fail_on_rank_one)


def test_a_temporary_module_follows_an_edit_and_spares_the_readers_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    (tmp_path / "edited_module.py").write_text("VALUE = 'mine'")
    writefile_temp("edited_module.py", "VALUE = 1")
    import edited_module

    writefile_temp("edited_module.py", "VALUE = 22")
    assert edited_module.VALUE == 22
    assert (tmp_path / "edited_module.py").read_text() == "VALUE = 'mine'"
    with pytest.raises(ValueError, match=r"'\.\./up\.py'"):
        writefile_temp("../up.py", "")
