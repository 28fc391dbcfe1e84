"""The guides on predictions, losses and memory: their code on other data, and their claims."""

import copy
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader
from torchvision.ops import masks_to_boxes

from batchlab import pad
from tools.taught import definitions

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("top", "left"), [(0, 0), (10, 3), (-6, -14), (5, -20)])
def test_a_mask_and_its_box_go_back_to_the_original(top, left):
    code = definitions("predictions")
    placement = code["Placement"]((20, 30), (40, 90), top, left)
    truth = torch.zeros(20, 30, dtype=torch.uint8)
    truth[5:12, 9:16] = 1
    predicted = code["find_coins"](code["place"](truth.expand(3, -1, -1).float(), placement, 64))

    restored = code["restore_mask"](predicted, placement)
    assert torch.equal(restored == 1, truth == 1) and (restored[:, -1] == 255).all()
    corners = (masks_to_boxes(predicted[None]) + torch.tensor([0, 0, 1, 1])).view(2, 2)
    found = code["restore_points"](corners, placement)
    torch.testing.assert_close(found, torch.tensor([[9.0, 5], [16, 12]]))


def test_an_epoch_of_accumulated_steps_ends_where_big_batches_do():
    code = definitions("losses")
    samples = [(torch.randint(50, (n,)), torch.randint(5, (n,))) for n in range(1, 12)]
    accumulated, whole = code["Tagger"](), code["Tagger"]()
    loader = DataLoader(samples, 2, collate_fn=code["collate"])
    code["train_epoch"](accumulated, loader, torch.optim.SGD(accumulated.parameters(), lr=1))

    optimizer = torch.optim.SGD(whole.parameters(), lr=1)
    for tokens, labels in DataLoader(samples, 8, collate_fn=code["collate"]):
        optimizer.zero_grad()
        F.cross_entropy(whole(tokens), labels).backward()
        optimizer.step()
    torch.testing.assert_close(accumulated.state_dict(), whole.state_dict())


@pytest.mark.parametrize(("count", "ignore"), [(2, 255), (3, -100)])
def test_a_padded_batch_has_the_dice_gradient_of_its_samples(count, ignore):
    dice_loss, model = definitions("losses")["dice_loss"], nn.Conv2d(3, 3, 1)
    images = [torch.rand(3, 2 + number, 7 - number) for number in range(count)]
    masks = [torch.randint(2, image.shape[1:]) for image in images]
    alone = sum(dice_loss(model(x[None]), y[None]) for x, y in zip(images, masks)) / count
    batched = dice_loss(
        model(pad(images, (1, 2)).data), pad(masks, (0, 1), value=ignore).data, ignore
    )
    torch.testing.assert_close(batched, alone)
    torch.testing.assert_close(*(torch.autograd.grad(x, model.weight) for x in (batched, alone)))


def test_filled_rows_leave_a_masked_mean_finite():
    mask = definitions("memory")["fill_rows"](torch.tensor([[True, False]]), 3)
    assert mask.sum(dim=1).tolist() == [1, 1, 1]


def test_accumulating_by_pixels_gives_the_big_batchs_gradient():
    model, images = nn.Conv2d(3, 4, 1), torch.rand(5, 3, 6, 6)
    labels = torch.randint(4, (5, 6, 6))
    labels[0], labels[1, 2:] = 255, 255
    whole = copy.deepcopy(model)
    F.cross_entropy(whole(images), labels, ignore_index=255).backward()
    definitions("losses")["accumulate"](model, list(zip(images.split(2), labels.split(2))), 255)
    torch.testing.assert_close(model.weight.grad, whole.weight.grad)


def test_with_class_weights_the_count_is_the_sum_of_the_weights():
    scores, labels, weight = torch.rand(6, 3), torch.tensor([0, 1, 1, 2, -100, 2]), torch.rand(3)
    total = F.cross_entropy(scores, labels, weight, reduction="sum")
    wanted = F.cross_entropy(scores, labels, weight)
    torch.testing.assert_close(total / weight[labels[labels >= 0]].sum(), wanted)


def test_attention_without_weights_gives_no_nan_for_a_fully_masked_row():
    layer, x = nn.MultiheadAttention(4, 1), torch.rand(2, 4)
    hidden = torch.tensor([[True, True], [True, False]])
    layer(x, x, x, attn_mask=hidden, need_weights=False)[0][1].sum().backward()
    assert layer.in_proj_weight.grad.isfinite().all()


def test_scaled_dot_product_attention_saves_no_scores():
    x, saved = torch.rand(1, 1, 200, 8, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()), id):
        F.scaled_dot_product_attention(x, x, x, torch.ones(1, 1, 1, 200, dtype=torch.bool))
    assert max(saved) < 200 * 200


class Mean(nn.Module):
    def forward(self, x):
        return x.sum(dim=1) / int(x.shape[1])


@pytest.mark.parametrize(("model", "length"), [(Mean(), 4), (nn.ReLU(), 1)])
def test_int_on_a_size_or_an_example_of_size_one_fixes_an_exported_axis(model, length):
    with pytest.raises(Exception, match=r"Constraints violated|specialized"):
        free = ({1: torch.export.Dim.DYNAMIC},)
        torch.export.export(model, (torch.ones(2, length),), dynamic_shapes=free)


STORED_TENSORS = """
import os, torch
from torch.utils.data import DataLoader
from torchvision.ops import masks_to_boxes
stored = [torch.ones(2) for _ in range(100)]
for change in (lambda t: t.clone(), lambda t: t):
    collate = lambda ids: (len(os.listdir("/dev/fd")), [change(stored[i]) for i in ids])
    options = {"num_workers": 1, "multiprocessing_context": "fork", "collate_fn": collate}
    print(max(count for count, _ in DataLoader(range(100), **options)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shares tensors by open files")
def test_a_worker_keeps_a_file_open_for_each_stored_tensor_unless_it_sends_clones():
    result = subprocess.run([sys.executable, "-c", STORED_TENSORS], capture_output=True, check=True)
    cloned, stored = map(int, result.stdout.split())
    assert cloned < 50 and stored > 100
