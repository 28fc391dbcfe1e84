"""The course's one pretrained model. Its weights come from the Hugging Face hub, once."""

import sys

from torch import nn

from batchlab.teaching.data import MissingDataError
from batchlab.teaching.libraries import install_missing

MODEL = "timm/resnet18.a1_in1k"
_FILE = "model.safetensors"


def fetch_weights() -> str:
    """The path of the weights. Once they are on this machine, the hub is not asked again."""
    install_missing("timm")  # which brings the hub's client
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(MODEL, _FILE)
    if isinstance(cached, str):
        return cached
    print(f"Downloading {MODEL} (47 MB). This happens once.", flush=True)
    try:
        return huggingface_hub.hf_hub_download(MODEL, _FILE)
    except Exception as error:  # the client's network errors share no narrower base
        raise MissingDataError(
            f"Could not download {MODEL} from the Hugging Face hub ({type(error).__name__}). "
            "This notebook needs it. Connect to the internet and run this again, or copy the "
            f"folder models--{MODEL.replace('/', '--')} from another machine into "
            f"{huggingface_hub.constants.HF_HUB_CACHE}. The other lessons run without it."
        ) from error


def load_resnet18() -> nn.Module:
    """`timm.create_model("resnet18.a1_in1k", pretrained=True)`, frozen and in eval mode."""
    weights = fetch_weights()
    import timm

    name = MODEL.removeprefix("timm/")
    model: nn.Module = timm.create_model(name, True, pretrained_cfg_overlay={"file": weights})
    return model.eval().requires_grad_(False)


def fetch_if_possible() -> None:
    """At set-up, so that the course works later with no network."""
    try:
        fetch_weights()
    except (MissingDataError, ImportError) as error:
        print(error, file=sys.stderr)


if __name__ == "__main__":
    try:
        print(f"{MODEL} is in {fetch_weights()}")
    except MissingDataError as missing:
        sys.exit(str(missing))
