import pytest
import torch

torch.set_num_threads(1)


@pytest.fixture
def displayed(monkeypatch):
    """The outputs that a notebook would have been sent."""
    outputs = []
    for module in ("notices", "canvas"):
        target = f"batchlab.teaching.{module}.display"
        monkeypatch.setattr(target, lambda bundle, raw: outputs.append(bundle))
    return outputs
