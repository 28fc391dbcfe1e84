"""Pad each batch of sequences to its longest, and keep the lengths."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader


def collate(samples: list[tuple[Tensor, int]]) -> tuple[Tensor, Tensor, Tensor]:
    sequences, labels = zip(*samples)  # time must be each sequence's first axis
    lengths = torch.tensor([len(sequence) for sequence in sequences])
    return pad_sequence(list(sequences), batch_first=True), lengths, torch.tensor(labels)


dataset = [(torch.rand(18, 13), 0), (torch.rand(30, 13), 1)]  # put your own here
padded, lengths, labels = next(iter(DataLoader(dataset, batch_size=2, collate_fn=collate)))
print(padded.shape, lengths)  # your model must ignore the padding
