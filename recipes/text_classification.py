"""Fine-tune DistilBERT to classify texts of any length.

    pip install "torch>=2.7" "transformers>=5.15" "datasets>=4.8.4"
    python recipes/text_classification.py data/reviews.csv

Your own texts go in a CSV file, in UTF-8, whose first row names the columns:

    text,label
    "Late, and cold",bad
    The best soup that I have had in years,good

    python recipes/text_classification.py train.csv --val val.csv --predict new.csv

It prints the accuracy after each epoch, and writes predictions.csv, in your file's order, and
model/ to a new folder. The padding is dynamic: each batch is only as long as its longest text.
"""

import argparse
import csv
import glob
import math
import sys
import time
from pathlib import Path

import datasets
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from tqdm import tqdm
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorWithPadding,
    PreTrainedTokenizerBase,
)

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("train", type=Path, help="a CSV file of texts and labels")
    add("--val", type=Path, help="another such file (default: hold out a random fifth)")
    add("--predict", type=Path, help="a CSV file of new texts (default: the validation texts)")
    add("--out", type=Path, default=time.strftime("runs/text-%Y%m%d-%H%M%S"))
    add("--text", default="text", help="the name of the texts' column")
    add("--label", default="label", help="the name of the labels' column")
    add("--delimiter", default=",", help=r"such as ';', or '\t' for a tab")
    add("--model", default="distilbert/distilbert-base-uncased", help="or an earlier run's model/")
    add("--max-length", type=int, default=512, help="longer texts are cut to this many tokens")
    add("--epochs", type=int, default=3)
    add("--batch-size", type=int, default=16)
    add("--lr", type=float, default=5e-5)
    return parser.parse_args()


# 1. Read the files.


def read_table(path: Path, columns: dict[str, str], delimiter: str) -> datasets.Dataset:
    """The columns under our names, and `row`, which counts from 1 below the header."""
    try:
        table = datasets.load_dataset(
            "csv",
            data_files=glob.escape(str(path.absolute())),
            split="train",
            delimiter=delimiter.replace(r"\t", "\t"),
            converters=dict.fromkeys(range(1000), str),  # or "007" becomes a number
            na_filter=False,  # or "NA" becomes nothing
        )
    except Exception as error:
        cause = error.__cause__ or error
        sys.exit(f"Cannot read {path} as UTF-8 with --delimiter {delimiter!r}: {cause}")
    if missing := [name for name in columns.values() if name not in table.column_names]:
        sys.exit(
            f"{path} has no column {missing[0]!r}. Its first row gives {table.column_names}. "
            "See --text, --label and --delimiter."
        )
    if "__index_level_0__" in table.column_names:  # pandas takes the extra cells for an index
        sys.exit(f"Row 1 of {path} has more cells than the header. Put its text in quotes.")
    rows = []
    for number, row in enumerate(table.to_list(), start=1):
        if not any(row.values()):
            continue  # a spreadsheet saves its empty rows too
        cells = {ours: (row[theirs] or "").strip() for ours, theirs in columns.items()}
        if empty := [name for name, cell in cells.items() if not cell]:
            sys.exit(f"Row {number} of {path} has no {empty[0]}.")
        rows.append({"row": number, **cells})
    if not rows:
        sys.exit(f"{path} has no rows below its header.")
    return datasets.Dataset.from_list(rows)


# 2. Make batches. Tokenize with no padding, and leave the padding to the collate_fn.


def tokenize(table: datasets.Dataset, tokenizer: PreTrainedTokenizerBase, most: int) -> list[dict]:
    tokens = tokenizer(list(table["text"]), truncation=True, max_length=most)
    if cut := sum(bool(encoding.overflowing) for encoding in tokens.encodings):
        print(f"{cut} of {len(table)} texts are cut to --max-length, {most} tokens.")
    return [dict(zip(tokens.keys(), sample)) for sample in zip(*tokens.values())]


# 3. Train and predict.


def train_epoch(model: nn.Module, loader: DataLoader, optimizer: torch.optim.Optimizer) -> float:
    model.train()
    total = 0.0
    for batch in tqdm(loader, "Training", leave=False):
        loss = model(**batch.to(DEVICE)).loss  # batch: input_ids, attention_mask, labels
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total / len(loader)


@torch.no_grad()
def predict(
    model: nn.Module, samples: list[dict], collate: DataCollatorWithPadding, batch_size: int
) -> Tensor:
    """A row of class probabilities for each text. Sorting by length saves most of the padding."""
    model.eval()
    order = torch.tensor([len(sample["input_ids"]) for sample in samples]).argsort()
    loader = DataLoader(samples, batch_size, sampler=order.tolist(), collate_fn=collate)
    batches = tqdm(loader, "Predicting", leave=False)
    logits = torch.cat([model(**batch.to(DEVICE)).logits.cpu() for batch in batches])
    return logits[order.argsort()].softmax(dim=1)  # back in the samples' order


def main() -> None:
    args = parse_arguments()
    if args.out.exists():
        sys.exit(f"{args.out} exists already. Give --out a new folder.")
    torch.manual_seed(0)

    columns = {"text": args.text, "label": args.label}
    train = read_table(args.train, columns, args.delimiter)
    classes = sorted(set(train["label"]))
    if len(classes) < 2:
        sys.exit(f"A classifier needs two classes or more, but {args.train} has only {classes}.")
    if args.val:
        val = read_table(args.val, columns, args.delimiter)
        if unknown := set(val["label"]) - set(classes):
            sys.exit(f"{args.val} has classes that {args.train} lacks: {sorted(unknown)}")
    else:
        held_out, rest = torch.randperm(len(train)).tensor_split([math.ceil(len(train) / 5)])
        train, val = train.select(rest.tolist()), train.select(sorted(held_out.tolist()))
    new = read_table(args.predict, {"text": args.text}, args.delimiter) if args.predict else val
    print(f"{len(train)} texts to train on, {len(val)} to validate. Classes: {classes}")

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    collate = DataCollatorWithPadding(tokenizer)
    train_samples, val_samples, new_samples = (
        tokenize(table, tokenizer, args.max_length) for table in (train, val, new)
    )
    for sample, name in zip(train_samples, train["label"], strict=True):
        sample["labels"] = classes.index(name)
    loader = DataLoader(train_samples, args.batch_size, shuffle=True, collate_fn=collate)
    val_labels = torch.tensor([classes.index(name) for name in val["label"]])

    model = AutoModelForSequenceClassification.from_pretrained(
        args.model,
        id2label=dict(enumerate(classes)),
        label2id={name: number for number, name in enumerate(classes)},
    ).to(DEVICE)
    args.out.mkdir(parents=True)
    optimizer = torch.optim.AdamW(model.parameters(), args.lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)
    for epoch in range(1, args.epochs + 1):
        loss = train_epoch(model, loader, optimizer)
        schedule.step()
        predicted = predict(model, val_samples, collate, args.batch_size).argmax(dim=1)
        accuracy = (predicted == val_labels).float().mean()
        print(f"Epoch {epoch}: loss {loss:.3f}, accuracy {accuracy:.1%}")
    model.save_pretrained(args.out / "model")
    tokenizer.save_pretrained(args.out / "model")

    scores, labels = predict(model, new_samples, collate, args.batch_size).max(dim=1)
    with (args.out / "predictions.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["row", "text", "class", "score"])
        for sample, label, score in zip(new, labels.tolist(), scores.tolist(), strict=True):
            table.writerow([sample["row"], sample["text"], classes[label], f"{score:.3f}"])
    print(f"Wrote {len(new)} predictions and the model to {args.out}")


if __name__ == "__main__":
    main()
