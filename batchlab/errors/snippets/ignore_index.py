"""Keep padded labels out of a loss."""

import torch
import torch.nn.functional as F

logits = torch.randn(1, 3, 2, 2)  # 3 classes
labels = torch.tensor([[[0, 2], [1, 255]]])  # 255 is padding

print(F.cross_entropy(logits, labels, ignore_index=255))

# one_hot, gather and most metrics have no ignore_index, so give them only the real positions.
real = labels != 255
probabilities = logits.softmax(dim=1).movedim(1, -1)[real]
one_hot = F.one_hot(labels[real], num_classes=3)
print(1 - 2 * (probabilities * one_hot).sum() / (probabilities + one_hot).sum())  # the Dice loss
