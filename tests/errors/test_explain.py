import logging
import pickle
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader

from batchlab import explain
from batchlab.cli import main
from batchlab.errors.code import BY_SECTION, code_for_section
from batchlab.errors.known_errors import KNOWN_ERRORS
from batchlab.errors.readings import READINGS
from fix_edge_cases import tokenizer
from lesson_faults import leads_somewhere
from pasted_errors import FRAMES, MESSAGES, PASTED, STACK, WARNINGS
from tools.site_errors import index
from tools.taught import lesson


def family(error):
    explanation = explain(error)
    return explanation.family if explanation else "unrelated"


@pytest.mark.parametrize("way", PASTED)
def test_every_message_however_it_is_pasted(way):
    found = [family(PASTED[way](message["text"])) for message in MESSAGES]
    assert found == [message["family"] for message in MESSAGES]


@pytest.mark.parametrize("wording", KNOWN_ERRORS, ids=lambda wording: wording.anchor)
def test_each_wording_explains_its_own_example(wording):
    frames = "" if "unknown" in wording.places else FRAMES[wording.places[0]]
    explanation = explain(frames + wording.example)
    assert explanation.message.startswith(wording.meaning)
    assert leads_somewhere(*wording.lesson.split("#"))
    assert leads_somewhere(*explanation.lesson.split("#"))


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([torch.zeros(3), torch.zeros(2)], "stack-size"),
        ([[1], [1, 2]], "list-length"),
        ([{"a": 1}, {}], "missing-key"),
        ([torch.zeros(2, dtype=torch.uint8), torch.zeros(2)], "dtype"),
        ([np.zeros(3)[::-1]] * 2, "strides"),
        *(([first, None], "unbatchable-type") for first in (torch.zeros(2), {"a": 1}, (1, 2), 1)),
        *(([first, "a"], "unbatchable-type") for first in (1, 0.5, torch.zeros(2))),
    ],
)
def test_errors_as_this_torch_raises_them(samples, expected, workers):
    workers = 1 if expected == "dtype" else workers
    batches = iter(DataLoader(samples, batch_size=2, num_workers=workers))
    with pytest.raises(Exception) as caught:
        next(batches)
    assert list(batches) == []  # which ends the worker
    assert family(caught.value) == expected


@pytest.mark.parametrize(
    ("first", "second", "said", "section"),
    [
        ([3, 32, 42], [3, 32, 56], "axis 2 (the width)", "One-number"),
        ([3, 375, 500], [3, 500, 375], "portrait", "EXIF"),
        ([3, 440, 640], [3, 634, 680], "axis 1 (the height) and axis 2", "Squash"),
        ([24, 24, 3], [24, 24, 4], "axis 2 (the channels)", "grayscale"),
        ([224, 224, 3], [224, 224], "grayscale image", "grayscale"),
        ([90, 60], [3, 224, 224], "grayscale image", "grayscale"),
        ([3, 24, 24], [24, 24, 3], "another order", "Width-first"),
        ([11, 4], [9, 4], "boxes", "Three-layouts"),
        ([1, 1, 5], [1, 5, 5], "boxes", "Three-layouts"),
        ([1, 4], [0], "lost an axis", "detection-target"),
        ([], [1], "0 and 1 axes", "detection-target"),
        ([48, 32], [0, 32], "empty", "empty-sample"),
        ([3, 0, 40], [3, 30, 40], "empty", "empty-sample"),
        ([3, 4], [0, 4], "boxes", "Three-layouts"),
        ([1, 64, 64, 40], [1, 64, 64, 96], "axis 3 (the depth)", "Volumes"),
        ([512, 512, 90], [512, 512, 61], "axis 2 (the depth)", "Volumes"),
        ([12, 3, 64, 64], [30, 3, 64, 64], "frames", "Video"),
        ([4, 64, 64], [4, 48, 80], "latents", "latents"),
        ([18, 13], [30, 13], "lengths", "pad_sequence"),
    ],
)
def test_two_shapes_give_the_axis_and_the_cause(first, second, said, section):
    text = f"stack expects each tensor to be equal size, but got {first} at entry 0 and {second}"
    assert said in explain(text).message
    assert section in explain(text).lesson


def test_any_two_shapes_get_an_answer():
    rng = np.random.default_rng(0)
    for _ in range(3000):
        first, second = (rng.choice([0, 1, 2, 3, 4, 9, 80], rng.integers(5)).tolist() for _ in "ab")
        assert explain(
            f"stack expects each tensor to be equal size, {first} at entry 0 and {second}"
        )


@pytest.mark.parametrize(
    "text",
    [
        "",
        "KeyError: 'age'",
        "TypeError: 'tuple' object is not callable",
        "ValueError: too many values to unpack (expected 2)",
        'File "fetch.py", in fetch\nFile "data.py", in __getitem__\nKeyError: \'a\'',
        "File \"torch/serialization.py\", line 1\nAttributeError: Can't get attribute 'Net' on",
        "RuntimeError: DataLoader worker (pid 1) is killed by signal: Bus error.\n"
        "RuntimeError: DataLoader worker (pid(s) 1) exited unexpectedly",
        # IPython prints the lines around the one that raised.
        "File fetch.py:52, in fetch()\n---> 52 data = [self.dataset[i]]\n"
        "     55 return self.collate_fn(data)\n\nKeyError: 'age'",
    ],
)
def test_look_alikes_from_elsewhere_are_left_alone(text):
    assert explain(text) is None


@pytest.mark.slow
def test_errors_after_the_batch_as_this_torch_raises_them(caplog):
    def said(run):
        with pytest.raises(Exception) as caught:
            run()
        return explain(caught.value)

    assert said(lambda: torch.empty(2**50)).family == "memory"
    example = (torch.ones(2, 4),)
    exported = torch.export.export(torch.nn.Linear(4, 1), example)
    assert "axis 0 must be 2" in said(lambda: exported.module()(torch.ones(3, 4))).message
    unguarded = exported.module(check_guards=False)
    assert "for one size" in said(lambda: unguarded(torch.ones(3, 4))).message
    free = ({1: torch.export.Dim.DYNAMIC},)
    found = said(lambda: torch.export.export(torch.nn.Linear(4, 1), example, dynamic_shapes=free))
    assert "does not allow" in found.message

    logger = logging.getLogger("torch._dynamo")
    logger.addHandler(caplog.handler)
    compiled = torch.compile(lambda x: x + 1, backend="eager", dynamic=False)
    for length in range(2, 12):
        compiled(torch.ones(1, length))
    logger.removeHandler(caplog.handler)
    assert "axis 1 changed" in explain(caplog.text).message


def test_a_lambda_as_this_python_refuses_it():
    with pytest.raises(Exception) as caught:
        pickle.dumps(lambda: 0)
    assert family(caught.value) == "worker-pickle"


def test_bad_input_is_refused():
    with pytest.raises(TypeError, match="42"):
        explain(42)


@pytest.mark.slow
def test_the_end_of_a_long_log_is_read_from_its_text_or_its_path(tmp_path, capsys):
    text = "step 1: loss 0.5\n" * 400_000 + "AttributeError: 'list' object has no attribute 'to'"
    (log := tmp_path / "train.log").write_text(text)
    assert family(text) == family(log) == family(str(log)) == "list-to-device"
    assert main(["explain", str(log)]) == 0
    assert main(["explain", str(tmp_path / "other.log")]) == 2
    assert "other.log" in capsys.readouterr().err


def test_each_message_says_what_it_must():
    for message in MESSAGES:
        said = " ".join(str(explain(message["text"])).split())
        assert re.search(message.get("says", ""), said, re.I), message["text"]
        assert not re.search(message.get("never") or "$^", said, re.I), message["text"]


def test_a_last_line_gets_both_readings_and_a_traceback_gets_one():
    cat = "RuntimeError: Sizes of tensors must match except in dimension 0. Expected size 2 but"
    assert "collate function" in explain(cat).message and "the model" in explain(cat).message
    assert family(f'File "a.py", line 1, in my_collate\n{cat}') == "stack-size"
    assert family(f'File "a.py", line 1, in forward\n{cat}') == "model-shape"
    stack = "stack expects each tensor to be equal size, but got [32, 10] at entry 0 and [4, 10]"
    assert "padding" in explain(stack).message and "torch.cat" in explain(stack).message
    assert "last-batch" in explain(f'File "a.py", line 1\nRuntimeError: {stack}').lesson
    assert "torch.cat" not in explain(f'File "collate.py", line 1\nRuntimeError: {stack}').message


def test_every_error_that_these_guides_show_is_known():
    names = ("hugging_face", "multiple_gpus", "beyond_photos", "predictions", "losses", "memory")
    outputs = [o for n in names for c in lesson(n).cells for o in c.get("outputs", [])]
    texts = [o.get("text") or o.data["text/plain"] for o in outputs]
    errors = [
        text for text in texts if re.search(r"^\w+(Error|Hit): |Detected|without: T", text, re.M)
    ]
    assert len(errors) > 12 and all(map(explain, errors))


def test_the_section_is_a_link(monkeypatch):
    explanation = explain("'zip' object is not callable")
    assert 'href="06_custom_collate.ipynb#Three-broken-versions"' in explanation._repr_html_()
    monkeypatch.setenv("BATCHLAB_SITE", "https://example.org/course/")
    assert "https://example.org/course/notebooks/06_custom_collate.html#Three" in str(explanation)


@pytest.mark.parametrize("noise", WARNINGS)
def test_the_last_error_alone_decides(noise):
    header = 'Traceback (most recent call last):\n  File "train.py", line 9, in main\n'
    for last in ["KeyError: 'age'", "ValueError: no", *(m["text"] for m in MESSAGES)]:
        if re.search(r"^\w*Error: ", last, re.M):
            for text in (last, header + last):
                assert explain(f"{noise}step 1\n{text}") == explain(text), text


def test_a_stack_error_in_a_model_says_where():
    class Net(torch.nn.Module):
        def forward(self, x):
            return torch.stack([x, x[1:]])

    with pytest.raises(RuntimeError) as caught:
        Net()(torch.ones(3, 8, 8))
    said = explain(caught.value).message
    assert "not at fault" in said and re.search(r"in forward, at line \d+ of test_explain.py", said)
    assert "in main, at line 3 of train.py" in explain(FRAMES["script"] + STACK).message


@pytest.mark.filterwarnings("ignore:Using a target size")
@pytest.mark.parametrize(
    ("run", "is_a_stride"),
    [
        (lambda: torch.nn.MSELoss()(torch.ones(32, 10), torch.ones(32)), False),
        (lambda: torch.nn.L1Loss()(torch.ones(2, 1, 8, 8), torch.ones(2, 1, 8, 9)), False),
        (lambda: torch.ones(96) == torch.ones(100), False),
        (lambda: torch.ones(1, 4, 44, 44) + torch.ones(1, 4, 45, 45), True),
    ],
)
def test_only_sides_that_differ_outside_a_loss_suggest_a_stride(run, is_a_stride):
    with pytest.raises(RuntimeError) as caught:
        run()
    said = explain(caught.value).message
    assert ("stride" in said, "probably not batching" in said) == (is_a_stride, not is_a_stride)


@pytest.mark.parametrize(
    ("got", "section"),
    [("375 and 500 in dimension 2", "Squash"), ("3 and 1 in dimension 1", "grayscale")],
)
def test_the_old_wording_leads_to_its_fix(got, section):
    found = explain(f"Sizes of tensors must match except in dimension 0. Got {got}")
    assert section in found.lesson and "v2.Resize" in found.code


def test_the_index_has_each_heading_once_and_each_error():
    headings = re.findall("^## .*", index(), re.M)
    assert len(headings) == len(set(headings))
    assert all(f"({known.anchor})=" in index() for known in KNOWN_ERRORS)


def run(code):
    exec(code, names := {})
    return names


def stack_error(first, second):
    return f"stack expects each tensor to be equal size, but got {first} at entry 0 and {second}"


@pytest.mark.parametrize("section", BY_SECTION)
def test_the_code_of_each_section_runs_by_itself(section, capsys):
    run(code_for_section(section))
    assert capsys.readouterr().out and leads_somewhere(*section.split("#"))


def test_each_reading_has_its_section():
    assert all(leads_somewhere(*reading.lesson.split("#")) for reading in READINGS.values())


@pytest.mark.parametrize(
    ("first", "second", "batch", "total"),
    [
        ([1, 16000], [1, 22050], [2, 1, 22050], 38050),
        ([80, 301], [80, 412], [2, 80, 412], 80 * 713),
        ([1, 80, 301], [1, 80, 95], [2, 1, 80, 301], 80 * 396),
        ([18, 13], [30, 13], [2, 30, 13], 13 * 48),
        ([1, 900], [2, 800], [2, 1, 900], 1700),
        ([900, 2], [900, 1], [2, 900, 1], 1800),
        ([9, 3, 16, 16], [2, 3, 16, 16], [2, 9, 3, 16, 16], 11 * 768),
        ([37, 50], [50, 37], [2, 50, 50], 3700),
        ([13, 20, 30], [13, 32, 25], [2, 13, 32, 30], 13 * 1400),
        ([30, 40, 3], [50, 20], [2, 3, 224, 224], 0),
        ([4, 30, 40], [3, 30, 40], [2, 3, 224, 224], 0),
    ],
)
def test_the_code_batches_the_shapes_that_were_pasted(first, second, batch, total):
    found = run(explain(stack_error(first, second)).code)["batch"]
    assert (list(found.shape), found.sum()) == (batch, total)


def test_the_code_runs_on_any_two_shapes():
    rng = np.random.default_rng(0)
    for _ in range(400):
        first = rng.choice([0, 1, 2, 3, 4, 9, 20, 70], rng.integers(4)).tolist()
        second = [n if rng.random() < 0.5 else int(rng.choice([0, 1, 3, 12, 65])) for n in first]
        second = second[1:] if rng.random() < 0.2 else second
        names = run(explain(stack_error(first, second)).code)
        assert first == second or "images" in names or names["shapes"] == [(*first,), (*second,)]


@pytest.mark.parametrize("form", [tuple, lambda pair: dict(zip("ab", pair))])
def test_not_resizable_leads_to_the_field_and_then_to_its_fix(form, capsys):
    code = explain("RuntimeError: Trying to resize storage that is not resizable").code
    mine = [form((torch.ones(3, 8, 8), {"boxes": torch.ones(n, 4)})) for n in (11, 9)]
    exec(re.sub("(?m)^dataset = .*", "", code), {"dataset": mine})
    first, *_, last = capsys.readouterr().out.splitlines()
    assert "['boxes'] is [11, 4] in samples [0]" in first
    assert [list(x.shape) for x in run(explain(last).code)["batch"]] == [[11, 4], [9, 4]]


LOGITS, IMAGES = torch.rand(2, 3), [torch.rand(3, 8, 8)]


@pytest.mark.parametrize("value", [255, -100])
@pytest.mark.parametrize(
    "use",
    [
        lambda labels: F.cross_entropy(LOGITS, labels, ignore_index=-1),
        lambda labels: F.one_hot(labels, 3),
        lambda labels: LOGITS.gather(1, labels[:, None]),
        lambda labels: torch.zeros(2, 3).scatter(1, labels[:, None], 1),
        lambda labels: torch.eye(3)[labels],
        lambda labels: F.binary_cross_entropy(LOGITS[:, 0], labels.float()),
        lambda labels: F.embedding(labels, LOGITS),
        lambda labels: tokenizer().decode(-labels.abs()),
    ],
)
def test_an_ignore_value_as_the_libraries_refuse_it(use, value):
    with pytest.raises(Exception) as caught:
        use(torch.tensor([0, value]))
    assert family(caught.value) == family(str(caught.value)) == "ignore-value"


@pytest.mark.parametrize("container", [list, tuple])
@pytest.mark.parametrize(
    "use",
    [
        torch.nn.Conv2d(3, 1, 1),
        torch.nn.Linear(8, 1),
        torch.nn.BatchNorm2d(3),
        torch.nn.LSTM(8, 2),
        torch.nn.Flatten(),
        lambda batch: F.mse_loss(LOGITS, batch),
        lambda batch: F.cross_entropy(LOGITS, batch),
        lambda batch: batch.shape,
        lambda batch: batch[:, 0],
        lambda batch: batch / 255,
    ],
)
def test_a_list_as_torch_refuses_it(use, container):
    with pytest.raises(Exception) as caught:
        use(container(IMAGES))
    assert family(caught.value) == "list-in-model"
