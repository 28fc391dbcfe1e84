import copy
import random
import re
import weakref

import pytest
import torch
import transformers
from torch import nn

import model_cases
import model_edge_cases
from batchlab import check_batching, pad
from batchlab.checking.causes import CAUSES, LESSON
from batchlab.teaching import small_detector
from lesson_faults import leads_somewhere
from model_cases import Net, masked_mean, on_frames, on_images

CASES = model_cases.CASES + model_edge_cases.CASES


def state(model):
    modules = list(model.modules())
    hooks = [
        h for m in modules for h in [*m._forward_hooks.values(), *m._forward_pre_hooks.values()]
    ]
    hooks = [hook for hook in hooks if "transformers" not in hook.__module__]  # it adds its own
    weights = {
        key: value.tolist() for key, value in model.state_dict().items() if value.numel() < 999
    }
    return (
        weights,
        hooks,
        [m.training for m in modules],
        torch.get_rng_state().tolist(),
        random.getstate(),
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.make.__name__)
def test_the_layer_and_the_cause_are_named_and_nothing_is_changed(case):
    torch.manual_seed(0)
    arguments = case.make()
    before = state(arguments["model"])
    result = check_batching(**arguments)
    assert (result.ok, result.layer) == (case.layer is None, case.layer)
    assert re.search(case.says, result.message, re.I), result.message
    assert state(arguments["model"]) == before


def test_nothing_is_changed_after_an_error_either():
    def run(net, x):
        net.norm(x + random.random() + torch.rand(1))
        net.eval()
        if net._forward_hooks:
            raise KeyError("late")
        return x.mean(dim=0, keepdim=True).expand_as(x)

    arguments = on_images(Net(run, norm=nn.BatchNorm2d(3)), equal=True)
    before = state(arguments["model"])
    with pytest.raises(KeyError, match="late"):
        check_batching(**arguments)
    assert state(arguments["model"]) == before


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize("is_masked", [True, False])
def test_the_tolerance_follows_the_dtype(dtype, is_masked):
    def run(net, x, mask):
        return masked_mean(
            net.layer(x.to(dtype), src_key_padding_mask=~mask if is_masked else None), mask
        )

    torch.manual_seed(0)
    result = check_batching(**on_frames(Net(run, layer=model_cases.encoder()).to(dtype).eval()))
    assert result.layer == (None if is_masked else "layer.self_attn")


@pytest.mark.parametrize("has_positions", [True, False])
def test_a_hugging_face_model_with_left_padding(has_positions):
    config = transformers.GPT2Config(
        vocab_size=9, n_embd=8, n_layer=1, n_head=2, initializer_range=0.5
    )
    model = transformers.GPT2LMHeadModel(config).eval()

    def collate(batch):
        ids = torch.stack([nn.functional.pad(x, (max(map(len, batch)) - len(x), 0)) for x in batch])
        positions = (
            {"position_ids": ((ids > 0).cumsum(1) - 1).clamp(min=0)} if has_positions else {}
        )
        return {"input_ids": ids, "attention_mask": (ids > 0).long(), "labels": ids, **positions}

    samples = [torch.randint(1, 9, (length,)) for length in (3, 7, 5)]
    result = check_batching(model, samples, collate, forward=lambda batch: model(**batch))
    assert result.layer == (None if has_positions else "transformer")
    assert has_positions or "position_ids" in result.message


def test_it_says_when_padding_was_not_tested():
    model = nn.Conv2d(3, 2, 1)
    assert "padding was not tested" in check_batching(**on_images(model, equal=True)).message
    assert "not tested" not in check_batching(**on_images(model)).message


def test_the_outputs_of_samples_alone_are_let_go():
    alive, peaks = weakref.WeakSet(), []

    def run(net, x, mask):
        alive.add(output := x.mean(dim=1))
        peaks.append(len(alive))
        return output

    arguments = on_frames(Net(run))
    assert not check_batching(**arguments | {"samples": arguments["samples"] * 20}).ok
    assert max(peaks) <= 2


@pytest.mark.parametrize(
    ("change", "said"),
    [({"samples": [torch.rand(3, 4, 4)]}, "got 1"), ({"samples": []}, "got 0"),
     ({"forward": lambda batch: batch.mean()}, "cannot line up"), ({"tolerance": -1}, "-1"),
     ({"forward": lambda batch: batch.mean(dim=(0, 2, 3))}, "cannot line up"),
     ({"forward": lambda batch: batch * torch.nan}, "NaN"),
     ({"forward": lambda batch: None}, "cannot line up"), ({"model": print}, "nn.Module")],
)  # fmt: skip
def test_what_cannot_be_checked_is_an_error(change, said):
    with pytest.raises((ValueError, TypeError), match=said):
        check_batching(**on_images(nn.Identity()) | change)


def test_the_samples_are_left_alone_and_a_tolerance_is_obeyed():
    arguments = on_frames(
        Net(lambda net, x, mask: x.mean(dim=1)),
        lambda b: model_cases.pad_frames([x.add_(1) for x in b]),
    )
    before = copy.deepcopy(arguments["samples"])
    gap = check_batching(**arguments).gap
    assert [check_batching(**arguments, tolerance=gap * f).ok for f in (0.99, 1.01)] == [
        False,
        True,
    ]
    torch.testing.assert_close(arguments["samples"], before)


@pytest.mark.parametrize("seed", range(10))
def test_a_rare_dropout_is_called_random_on_any_draw(seed):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(4, 2), nn.Dropout(0.05))
    result = check_batching(model, list(torch.rand(3, 4)), torch.stack)
    assert result.layer == "1" and "random" in result.message


def test_outputs_that_moved_to_the_other_end_differ_and_a_sorted_batch_does_not():
    assert not check_batching(**on_frames(Net(lambda net, x, mask: x.flip(1)))).ok
    by_length = lambda batch: model_cases.pad_frames(sorted(batch, key=len))  # noqa: E731
    assert check_batching(**on_frames(Net(lambda net, x, m: masked_mean(x, m)), by_length)).ok


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_model_is_judged_whole():
    model = torch.jit.script(nn.Sequential(nn.BatchNorm2d(3)))
    case = on_images(model, equal=True)
    before = state(model)
    assert check_batching(**case).layer == ""
    assert state(model) == before


def test_every_cause_has_a_section():
    assert all(leads_somewhere(LESSON[:-1], cause.section) for cause in CAUSES)


@pytest.mark.parametrize("is_inside", [True, False])
def test_a_place_in_the_batch_is_told_from_padding(is_inside):
    def by_place(net, x):
        return x + torch.arange(len(x))[:, None, None]

    def run(net, x, mask):
        return masked_mean(net.add(x) if is_inside else by_place(net, x), mask)

    result = check_batching(**on_frames(Net(run, add=Net(by_place)).eval()))
    assert result.layer == ("add" if is_inside else "")
    assert "its place among them" in result.message


class Causal(nn.Module):
    def __init__(self, sees_itself):
        super().__init__()
        self.sees_itself = sees_itself
        self.attention = nn.MultiheadAttention(4, 1, batch_first=True)

    def forward(self, batch):
        x, itself = batch.data, torch.eye(batch.data.shape[1], dtype=torch.bool)
        hidden = torch.ones_like(itself).triu(1) | ~batch.mask.transpose(1, 2)
        hidden = hidden & ~itself if self.sees_itself else hidden
        return self.attention(x, x, x, attn_mask=hidden)[0]


class Masked(nn.Module):
    def __init__(self, finish):
        super().__init__()
        self.layer, self.finish = nn.Linear(4, 3), finish
        nn.init.zeros_(self.layer.bias)

    def forward(self, batch):
        return self.finish(self.layer(batch.data), batch.mask)


def checked(model, **options):
    samples = [torch.rand(length, 4) for length in (2, 5, 3)]
    return check_batching(model, samples, lambda rows: pad(rows, 0, side="start"), **options)


def test_a_fully_masked_row_gets_a_note_and_fails_on_gradients():
    model = Causal(sees_itself=False)
    assert checked(model).ok and "gradients=True" in checked(model).message
    found = checked(model, gradients=True)
    assert (found.ok, found.layer) == (False, "attention") and "fully-masked" in found.lesson
    with torch.no_grad():
        assert checked(Causal(sees_itself=True), gradients=True).ok
    assert all(weight.grad is None for weight in model.parameters())


@pytest.mark.parametrize(
    ("finish", "said"),
    [
        (lambda x, mask: x.square().sqrt() * mask, "gradients are NaN"),
        (lambda x, mask: x.sum(dim=1), "gradients differ"),
        (lambda x, mask: x.masked_fill(~mask, 1).square().sqrt() * mask, "the same too"),
        (lambda x, mask: {"a": (x * mask).sum(dim=1), "b": x.argmax(dim=2)}, "the same too"),
    ],
)
def test_gradients_are_compared_where_the_outputs_agree(finish, said):
    assert checked(Masked(finish)).ok
    found = checked(Masked(finish), gradients=True)
    assert said in found.message and found.ok == (said == "the same too")


@pytest.mark.parametrize(
    ("finish", "said"),
    [(lambda x, _: x.detach(), "requires_grad"), (lambda x, _: (x * 0).sqrt(), "even alone")],
)
def test_gradients_that_cannot_be_compared_are_refused(finish, said):
    with pytest.raises(ValueError, match=said):
        checked(Masked(finish), gradients=True)


def photos():
    torch.manual_seed(0)
    return [torch.randn(3, *size) for size in [(16, 24), (32, 16), (24, 40)]]


def padded(batch):
    return pad(batch, (1, 2)).data


class PatchTokens(nn.Module):
    def __init__(self, finish):
        super().__init__()
        self.patches, self.finish = nn.Conv2d(3, 6, 8, stride=8), finish

    def forward(self, images):
        return self.finish(self.patches(images).flatten(2).transpose(1, 2))


@pytest.mark.parametrize(
    ("finish", "ok"),
    [
        (lambda tokens: tokens, True),
        (
            lambda tokens: torch.cat([torch.ones_like(tokens[:, :1]), tokens], 1).transpose(0, 1),
            True,
        ),
        (lambda tokens: tokens - tokens.mean(1, keepdim=True), False),
        (lambda tokens: tokens + torch.arange(tokens.shape[1]).view(-1, 1) / 10, False),
    ],
    ids=["as they are", "after a class token", "less their mean", "with positions"],
)
def test_patch_tokens_of_a_padded_grid_are_lined_up(finish, ok):
    assert check_batching(PatchTokens(finish), photos(), padded, gradients=True).ok == ok


def test_tokens_in_another_order_are_refused_and_the_way_out_works():
    model = PatchTokens(lambda tokens: tokens.roll(1, 1))
    with pytest.raises(ValueError, match=r"cannot line up.*return a list"):
        check_batching(model, photos(), padded)

    def forward(batch):
        grids = model(batch.data).roll(-1, 1).unflatten(1, (batch.data.shape[2] // 8, -1))
        return [grid[:h, :w] for grid, (h, w) in zip(grids, batch.sizes // 8)]

    assert check_batching(model, photos(), lambda batch: pad(batch, (1, 2)), forward=forward).ok


def test_dinov2_is_blamed_for_its_positions_and_not_its_patches():
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=32, patch_size=8
    )
    result = check_batching(transformers.Dinov2Model(config).eval(), photos(), padded)
    assert result.layer == "embeddings" and "position embeddings" in result.message


@pytest.mark.parametrize("has_mask", [False, True])
def test_a_collate_function_that_normalises_after_padding_gets_the_blame(has_mask):
    extractor = transformers.Wav2Vec2FeatureExtractor(return_attention_mask=has_mask)

    def collate(clips):
        return extractor(clips, sampling_rate=16000, padding=True, return_tensors="pt").input_values

    clips = [torch.randn(length).numpy() for length in (200, 500, 320)]
    model = nn.Sequential(nn.Unflatten(1, (1, -1)), nn.Conv1d(1, 4, 10, stride=10))
    result = check_batching(model, clips, collate)
    assert result.ok == has_mask
    assert has_mask or "The collate function" in result.message


@pytest.mark.skipif(not torch.accelerator.is_available(), reason="needs a GPU")
def test_a_draw_on_the_models_device_is_seen_and_undone():
    device = torch.accelerator.current_accelerator()
    model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(1e-6)).to(device)
    before = torch.get_device_module(device).get_rng_state()
    result = check_batching(model, list(torch.ones(3, 4, device=device)), torch.stack)
    assert result.layer == "1"
    assert torch.equal(before, torch.get_device_module(device).get_rng_state())


def test_a_detector_whose_scores_nearly_tie_has_no_fault():
    """Flat images give many boxes the same score but for rounding, which then orders them."""
    gaps = []
    for seed in range(3):
        torch.manual_seed(seed)
        images = [torch.rand(3, 1, 1).expand(3, 64, 64) + 1e-7 * torch.rand(64, 64) for _ in "abc"]
        found = check_batching(small_detector(classes=2).eval(), images, list)
        assert found.ok, found
        gaps.append(found.gap)
    assert max(gaps) > 0.01


class AboveTheMedian(nn.Module):
    def forward(self, x):
        return (x > x.median()).to(x.dtype)


class AddsItsRow(nn.Module):
    def forward(self, x):
        return nn.functional.layer_norm(x, x.shape[1:]) + torch.arange(len(x)).view(-1, 1, 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("offset", [0, 20])
@pytest.mark.parametrize("layer", [nn.BatchNorm1d(3), AboveTheMedian(), AddsItsRow()])
def test_a_real_fault_is_not_excused_where_rounding_matters_too(dtype, offset, layer):
    torch.manual_seed(0)
    samples = list((torch.rand(4, 3, 200) + torch.rand(4, 1, 1) + offset).to(dtype))
    found = check_batching(nn.Sequential(layer).to(dtype), samples, torch.stack)
    assert not found.ok and found.layer == "0"


@pytest.mark.slow
def test_a_forgotten_pixel_mask_is_told_from_the_edge_effect():
    torch.manual_seed(0)
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
    layers = {"encoder_layers": 1, "decoder_layers": 1, "d_model": 16, "num_queries": 3}
    model = transformers.DetrModel(transformers.DetrConfig(backbone_config=backbone, **layers))
    for weight in model.parameters():  # untrained, it gives nearly the same output for anything
        nn.init.normal_(weight, std=0.3)
    images = [torch.rand(3, 32, 48), torch.rand(3, 50, 32)]

    def check(mask_of):
        def forward(batch):
            return model(batch.data, mask_of(batch.mask[:, 0])).last_hidden_state

        return check_batching(model.eval(), images, lambda b: pad(b, (1, 2)), forward=forward)

    right, forgotten, all_ones = map(check, [torch.clone, lambda _: None, torch.ones_like])
    assert (
        right.lesson.endswith("Convolutions-read-the-padding")
        and "pixel_mask is passed" in right.message
    )
    for found in (forgotten, all_ones):
        assert (
            found.lesson.endswith("A-missing-attention-mask")
            and "takes pixel_mask" in found.message
        )
