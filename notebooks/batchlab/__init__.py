"""Tools for batching samples of unequal size in PyTorch, and for finding out why a batch fails."""

from batchlab.batching.collate import Collate
from batchlab.batching.headers import image_sizes
from batchlab.batching.padded import Padded
from batchlab.batching.padding import PadStack, pad
from batchlab.batching.sampler import BucketBatchSampler
from batchlab.diagnosis.diagnosing import diagnose
from batchlab.diagnosis.explaining import Explanation, explain
from batchlab.diagnosis.report import Finding, Report

__all__ = [
    "BucketBatchSampler",
    "Collate",
    "Explanation",
    "Finding",
    "PadStack",
    "Padded",
    "Report",
    "diagnose",
    "explain",
    "image_sizes",
    "pad",
]
