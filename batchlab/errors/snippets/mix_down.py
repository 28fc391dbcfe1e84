"""Mix each recording down to mono, then pad the batch, and keep the lengths."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

shapes = [(1, 16000), (2, 16000)]
axis = 0  # the channels
dataset = [(torch.ones(shape), 0) for shape in shapes]  # put your own here


def collate(samples: list[tuple[Tensor, int]]) -> tuple[Tensor, Tensor, Tensor]:
    recordings, labels = zip(*samples)
    mono = [recording.mean(dim=axis) for recording in recordings]
    lengths = torch.tensor([len(waveform) for waveform in mono])
    padded = pad_sequence(mono, batch_first=True).unsqueeze(axis + 1)
    return padded, lengths, torch.tensor(labels)


batch, lengths, labels = next(iter(DataLoader(dataset, batch_size=2, collate_fn=collate)))
print(batch.shape, lengths)  # your model must ignore the padding
