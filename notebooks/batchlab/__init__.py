"""Tools for batching samples of unequal size in PyTorch, and for finding out why a batch fails."""

from batchlab.batching.collate import Collate
from batchlab.batching.headers import image_sizes
from batchlab.batching.padding import Padded, pad
from batchlab.batching.sampler import BucketBatchSampler

__all__ = ["BucketBatchSampler", "Collate", "Padded", "image_sizes", "pad"]
