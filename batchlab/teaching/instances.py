"""Data and a model for instance segmentation."""

import torch
from torch import Tensor
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator

from batchlab.teaching.data import load_coin_boxes, load_coins
from batchlab.teaching.detector import small_detector


def load_coin_instances() -> list[tuple[Tensor, Tensor]]:
    """Six (photo, numbers) pairs. `numbers` is (height, width): 0, or which coin is there."""
    samples = []
    for (photo, classes), (boxes, _) in zip(load_coins(), load_coin_boxes()):
        numbers = torch.zeros_like(classes[0])
        for number, (x1, y1, x2, y2) in enumerate(boxes.long().tolist(), start=1):
            numbers[y1:y2, x1:x2] = number
        samples.append((photo, numbers * (classes[0] > 0)))
    return samples


def small_mask_rcnn(classes: int) -> MaskRCNN:
    """torchvision's Mask R-CNN, untrained, and small enough for a step in a second on a CPU."""
    return MaskRCNN(
        small_detector(classes).backbone,
        num_classes=classes + 1,
        min_size=160,
        max_size=320,
        rpn_anchor_generator=AnchorGenerator(((16, 24, 36),), ((1.0,),)),
        rpn_post_nms_top_n_test=5,
        box_batch_size_per_image=8,
    )
