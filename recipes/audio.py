"""Train a small classifier on recordings of any length.

    pip install "torch>=2.7" soundfile scipy tqdm
    python recipes/audio.py data/whistles

Your own recordings (WAV, FLAC, OGG or MP3, at any rate) go in one subfolder for each class:

    train/yes/001.wav
    train/no/anna.FLAC
    val/yes/002.wav
    new/unknown.wav

    python recipes/audio.py train --val val --predict new

It prints the accuracy after each epoch, and writes predictions.csv and model.pt to a new folder.
Each batch is padded to its longest recording. The model gets the lengths, and ignores the padding.
"""

import argparse
import csv
import glob
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import soundfile
import torch
import torch.nn.functional as F
from scipy.signal import resample_poly
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
NOTES = {".txt", ".md", ".csv", ".json", ".xml", ".yaml", ".yml", ".db", ".ini"}
RATE = 16_000
WINDOW, HOP = 400, 160  # a frame of 25 ms, every 10 ms


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("train", type=Path, help="a folder with a subfolder for each class")
    add("--val", type=Path, help="another such folder (default: hold out every fifth recording)")
    add("--predict", type=Path, help="a folder of new recordings (default: the validation ones)")
    add("--out", type=Path, default=time.strftime("runs/audio-%Y%m%d-%H%M%S"))
    add("--epochs", type=int, default=30)
    add("--batch-size", type=int, default=8)
    add("--lr", type=float, default=2e-3)
    add("--workers", type=int, default=4 if DEVICE.type == "cuda" else 0)
    return parser.parse_args()


# 1. Read the files. Each is opened once now, so that none can stop the run an hour in.


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Stop with the file's name, which a library's own error often leaves out."""
    try:
        yield
    except Exception as error:
        sys.exit(f"Cannot use {path}: {error}")


def data_files(folder: Path) -> list[Path]:
    """Every file under the folder, except for notes and hidden files."""
    paths = [folder / name for name in sorted(glob.glob("**", root_dir=folder, recursive=True))]
    paths = [path for path in paths if not path.is_dir() and path.suffix.lower() not in NOTES]
    if not paths:
        sys.exit(f"Found no data in {folder}.")
    return paths


def load_waveform(path: Path) -> Tensor:
    """One channel, at our rate."""
    with reading(path), soundfile.SoundFile(path) as file:
        if re.search(r"data : \d+ \(should be", file.extra_info):  # soundfile would read the rest
            raise ValueError("it is shorter than its header says. Was it cut off?")
        channels = file.read(dtype="float32", always_2d=True)
        waveform = resample_poly(channels.mean(axis=1), RATE, file.samplerate)
        if len(waveform) < WINDOW:
            raise ValueError(f"it lasts under {WINDOW / RATE} seconds.")
    return torch.tensor(waveform, dtype=torch.float32)


def checked_recordings(folder: Path) -> list[Path]:
    paths = data_files(folder)
    for path in tqdm(paths, f"Checking {folder}", leave=False):
        load_waveform(path)
    return paths


def read_classes(folder: Path, paths: list[Path]) -> list[str]:
    """A file at another depth is in no class, or its class is a split, such as train/ or val/."""
    for path in paths:
        if path.parent.parent != folder:
            sys.exit(f"Expected {folder / 'CLASS' / path.name}, but found {path}.")
    return sorted({path.parent.name for path in paths})


# 2. Make batches: pad the waveforms, and keep their lengths.


class Recordings(Dataset):
    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return load_waveform(self.paths[index]), index


def pad_collate(batch: list[tuple[Tensor, int]]) -> tuple[Tensor, Tensor, Tensor]:
    """The padded waveforms, their lengths, and their places in the dataset."""
    waveforms, indices = zip(*batch)
    lengths = torch.tensor([len(waveform) for waveform in waveforms])
    return pad_sequence(list(waveforms), batch_first=True), lengths, torch.tensor(indices)


# 3. Train and predict.


class Listener(nn.Module):
    """A spectrogram, three convolutions and a mean. It answers in a batch as it does alone."""

    def __init__(self, classes: int, width: int = 64) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            nn.Conv1d(channels, width, kernel_size=5, padding="same", dilation=dilation)
            for channels, dilation in [(WINDOW // 2 + 1, 1), (width, 2), (width, 4)]
        )
        self.norm = nn.LayerNorm(width)  # BatchNorm would count the padding
        self.head = nn.Linear(width, classes)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        window = torch.hann_window(WINDOW, device=waveforms.device)
        spectra = waveforms.stft(WINDOW, HOP, window=window, center=False, return_complex=True)
        x = (spectra.abs() + 1e-3).log()  # (batch, frequency, frame)

        # A frame is real if all of its window lies inside the recording.
        frames = ((lengths - WINDOW) // HOP + 1)[:, None, None]
        mask = torch.arange(x.shape[2], device=x.device) < frames
        x = x - (x * mask).sum(dim=2, keepdim=True) / frames  # takes out loudness and microphone
        for convolution in self.convolutions:
            x = convolution(x * mask)  # before every layer, since each one writes into the padding
            x = self.norm(x.mT).mT.relu()
        return self.head((x * mask / frames).sum(dim=2))


def train_epoch(
    model: nn.Module, loader: DataLoader, labels: Tensor, optimizer: torch.optim.Optimizer
) -> float:
    model.train()
    total = 0.0
    for waveforms, lengths, indices in tqdm(loader, "Training", leave=False):
        logits = model(waveforms.to(DEVICE), lengths.to(DEVICE))
        loss = F.cross_entropy(logits, labels[indices].to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total / len(loader)


@torch.no_grad()
def predict(model: nn.Module, loader: DataLoader) -> Tensor:
    """A row of class probabilities for each recording, in the dataset's order."""
    model.eval()
    logits = [
        model(waveforms.to(DEVICE), lengths.to(DEVICE)).cpu()
        for waveforms, lengths, _ in tqdm(loader, "Predicting", leave=False)
    ]
    return torch.cat(logits).softmax(dim=1)


def main() -> None:
    args = parse_arguments()
    if args.out.exists():
        sys.exit(f"{args.out} exists already. Give --out a new folder.")
    torch.manual_seed(0)

    train = checked_recordings(args.train)
    classes = read_classes(args.train, train)
    if len(classes) < 2:
        sys.exit(f"A classifier needs two classes or more, but {args.train} has only {classes}.")
    if args.val:
        val = checked_recordings(args.val)
        if unknown := set(read_classes(args.val, val)) - set(classes):
            sys.exit(f"{args.val} has classes that {args.train} lacks: {sorted(unknown)}")
    else:
        val = train[::5]
        del train[::5]
    new = checked_recordings(args.predict) if args.predict else val
    print(f"{len(train)} recordings to train on, {len(val)} to validate. Classes: {classes}")

    options = {
        "batch_size": args.batch_size,
        "num_workers": args.workers,
        "collate_fn": pad_collate,
    }
    train_loader = DataLoader(Recordings(train), shuffle=True, **options)
    val_loader = DataLoader(Recordings(val), **options)
    train_labels = torch.tensor([classes.index(path.parent.name) for path in train])
    val_labels = torch.tensor([classes.index(path.parent.name) for path in val])

    model = Listener(len(classes)).to(DEVICE)
    args.out.mkdir(parents=True)
    optimizer = torch.optim.AdamW(model.parameters(), args.lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)
    for epoch in range(1, args.epochs + 1):
        loss = train_epoch(model, train_loader, train_labels, optimizer)
        schedule.step()
        accuracy = (predict(model, val_loader).argmax(dim=1) == val_labels).float().mean()
        print(f"Epoch {epoch}: loss {loss:.3f}, accuracy {accuracy:.1%}")
    torch.save({"classes": classes, "weights": model.state_dict()}, args.out / "model.pt")

    scores, labels = predict(model, DataLoader(Recordings(new), **options)).max(dim=1)
    with (args.out / "predictions.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["file", "class", "score"])
        for path, label, score in zip(new, labels.tolist(), scores.tolist(), strict=True):
            table.writerow([path, classes[label], f"{score:.3f}"])
    print(f"Wrote {len(new)} predictions and the model to {args.out}")


if __name__ == "__main__":
    main()
