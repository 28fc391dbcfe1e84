"""What the lessons say of other libraries, and do not run themselves."""

from itertools import islice
from types import FunctionType, SimpleNamespace

import datasets
import monai
import pytest
import torch
import torch_geometric
import transformers
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.ops import box_convert
from torchvision.transforms import v2

from batchlab.teaching import tiny_model, tiny_tokenizer
from tools.taught import definitions


def test_monai_pads_scans_and_cuts_patches():
    scans = [{"image": torch.ones(1, 8, 8, depth)} for depth in (3, 9)]
    cut = monai.transforms.Compose(
        [monai.transforms.SpatialPadd("image", 6), monai.transforms.RandSpatialCropd("image", 6)]
    )
    assert {cut(scan)["image"].shape for scan in scans} == {(1, 6, 6, 6)}
    padded = monai.data.pad_list_data_collate(scans)["image"]
    assert padded.sum(dim=(1, 2, 3, 4)).tolist() == [192, 576]


def test_torch_geometric_shifts_edges_by_the_nodes_before():
    edge = torch.tensor([[0], [1]])
    graphs = [torch_geometric.data.Data(torch.ones(count, 1), edge) for count in (3, 2)]
    [batch] = torch_geometric.loader.DataLoader(graphs, batch_size=2)
    assert batch.edge_index.tolist() == [[0, 3], [1, 4]] and batch.batch.tolist() == [0, 0, 0, 1, 1]


def test_every_frame_of_a_clip_gets_the_same_crop_and_flip():
    still = torch.rand(3, 20, 20).expand(9, -1, -1, -1)
    clip = v2.Compose([v2.RandomCrop(8), v2.RandomHorizontalFlip()])(tv_tensors.Video(still))
    assert all(torch.equal(frame, clip[0]) for frame in clip)


def test_a_stream_from_datasets_is_shared_among_workers():
    stream = datasets.Dataset.from_dict({"x": range(8)}).to_iterable_dataset(num_shards=2)
    assert sorted(row["x"] for row in DataLoader(stream, None, num_workers=2)) == list(range(8))


def test_trainer_removes_the_columns_that_a_transform_reads(tmp_path):
    rows = datasets.Dataset.from_dict({"raw": [1.0], "labels": [0]})
    rows = rows.with_transform(lambda batch: {"input": batch["raw"]})

    def first_batch(remove):
        settings = transformers.TrainingArguments(
            tmp_path, remove_unused_columns=remove, use_cpu=True
        )
        config = transformers.BertConfig(
            vocab_size=9, hidden_size=8, num_hidden_layers=1, num_attention_heads=2
        )
        model = transformers.BertForTokenClassification(config)
        trainer = transformers.Trainer(model, settings, data_collator=list, train_dataset=rows)
        return next(iter(trainer.get_train_dataloader()))

    assert first_batch(False) == [{"input": 1.0}]
    with pytest.raises(KeyError, match="raw"):
        first_batch(True)


def test_the_vit_processor_squashes_and_does_not_crop():
    marked_edges = torch.zeros(3, 100, 400, dtype=torch.uint8)
    marked_edges[:, :, :20] = marked_edges[:, :, -20:] = 255
    [pixels] = transformers.ViTImageProcessor()(marked_edges, return_tensors="pt")["pixel_values"]
    assert pixels.shape == (3, 224, 224) and pixels[0, :, [0, -1]].eq(1).all()


def with_names(function, **names):
    """A function of the Hugging Face guide, with the objects that its cells make."""
    return FunctionType(function.__code__, function.__globals__ | names)


def test_only_the_first_piece_of_a_word_gets_its_tag():
    tag = with_names(definitions("hugging")["tag"], tokenizer=tiny_tokenizer())
    assert tag(["cats", "hid", "foxes"], [1, 0, 2])["labels"] == [1, -100, 0, 2, -100]


def trained_with(collator, with_labels):
    texts = ["the cat sat", "a dog ran to the old barn", "birds sing", "the fox hid in a wood"]
    rows = [dict(collator.tokenizer(text + " [END]")) for text in texts]
    if with_labels:
        rows = [row | {"labels": row["input_ids"]} for row in rows]
    return definitions("hugging")["train_on"](collator(rows))


def continuation(model, prompts, count, side="left"):
    """The first prompt's new words."""
    inputs = tiny_tokenizer()(prompts, padding=True, padding_side=side, return_tensors="pt")
    tokens = model.generate(**inputs, max_new_tokens=count)
    return tiny_tokenizer().decode(tokens[0, inputs["input_ids"].shape[1] :])


@pytest.mark.slow
def test_a_model_never_stops_if_its_end_token_is_taken_for_padding():
    collator = transformers.DataCollatorForLanguageModeling(tiny_tokenizer("[END]"), mlm=False)
    assert "[END]" not in continuation(trained_with(collator, with_labels=False), ["the cat"], 8)


@pytest.mark.slow
def test_with_its_own_labels_a_model_stops_and_it_needs_padding_on_the_left():
    collator = transformers.DataCollatorForSeq2Seq(tiny_tokenizer("[END]"))
    model, two = trained_with(collator, with_labels=True), ["the fox", "a dog ran to the"]
    assert continuation(model, ["the cat"], 8) == "sat [END]"
    assert continuation(model, two, 2) == "hid in" != continuation(model, two, 2, "right")


def test_a_model_fails_on_an_extra_axis():
    tagger = tiny_model(transformers.BertForTokenClassification)
    with pytest.raises((ValueError, RuntimeError)):
        tagger(input_ids=torch.ones(4, 1, 8).long(), attention_mask=torch.ones(4, 1, 8))


def test_trainer_pads_predictions_with_minus_100(tmp_path):
    trainer = transformers.Trainer(
        tiny_model(transformers.GPT2LMHeadModel),
        transformers.TrainingArguments(tmp_path, per_device_eval_batch_size=1, use_cpu=True),
        preprocess_logits_for_metrics=definitions("hugging")["best_tokens"],
    )
    rows = [{"input_ids": [3] * length, "labels": [3] * length} for length in (2, 3)]
    assert (trainer.predict(rows).predictions == -100).sum(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize("parts", [1, 4])
def test_batch_rebalance_splits_a_random_step_by_length(tmp_path, parts):
    settings = transformers.TrainingArguments(
        tmp_path,
        train_sampling_strategy="batch_rebalance",
        per_device_train_batch_size=32 // parts,
        gradient_accumulation_steps=parts,
        use_cpu=True,
    )
    rows = [{"input_ids": [3] * length} for length in range(1, 257)]
    trainer = transformers.Trainer(tiny_model(transformers.BertModel), settings, list, rows)
    batches = islice(trainer.get_train_dataloader(), parts)
    step = sorted(sorted(len(row["input_ids"]) for row in batch) for batch in batches)
    lengths = [length for batch in step for length in batch]
    assert len(lengths) == 32 and lengths[-1] - lengths[0] > 200
    assert lengths == sorted(lengths)  # no two batches overlap in length
    assert parts == 1 or len({len(batch) for batch in step}) > 1


@pytest.mark.slow
def test_detr_trains_on_fractions_that_its_processor_takes_back_to_the_original():
    processor = transformers.DetrImageProcessor(
        size={"shortest_edge": 64, "longest_edge": 128}, do_rescale=False
    )
    box = {"bbox": [10, 5, 20, 30], "category_id": 1, "area": 600}
    sizes = [(50, 90), (120, 40)]
    samples = [(torch.rand(3, *size), {"image_id": 0, "annotations": [box]}) for size in sizes]
    batch = with_names(definitions("hugging")["detr_collate"], processor=processor)(samples)
    assert batch["pixel_mask"].sum(dim=(1, 2)).tolist() == [64 * 115, 128 * 43]
    assert tiny_model(transformers.DetrForObjectDetection)(**batch).loss.isfinite()

    fractions = torch.stack([target["boxes"] for target in batch["labels"]])
    perfect = SimpleNamespace(logits=torch.tensor([[[9.0, 0]]] * 2), pred_boxes=fractions)
    for found in processor.post_process_object_detection(perfect, target_sizes=sizes):
        wanted = box_convert(torch.tensor([box["bbox"]]).float(), "xywh", "xyxy")
        torch.testing.assert_close(found["boxes"], wanted)


def test_an_unknown_tiny_model_is_quoted():
    with pytest.raises(ValueError, match="'t5'"):
        tiny_model(transformers.T5Model)
