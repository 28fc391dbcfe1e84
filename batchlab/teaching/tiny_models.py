"""A tokenizer and models from transformers, small enough to need no download."""

import copy
from typing import Any

import torch

_WORDS = "a the to in old cat dog fox birds barn wood sat ran hid sing ##s ##es"
VOCABULARY = ["[PAD]", "[UNK]", "[END]", *_WORDS.split()]

_ENCODER = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
# Dropout is off, so that two runs can be compared in training too.
_SETTINGS: dict[str, dict[str, Any]] = {
    "bert": {
        **_ENCODER,
        "vocab_size": len(VOCABULARY),
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
    },
    "gpt2": {
        "vocab_size": len(VOCABULARY),
        "n_embd": 16,
        "n_layer": 1,
        "n_head": 2,
        "tie_word_embeddings": False,  # or an untrained model only repeats its last token
        "bos_token_id": None,
        "pad_token_id": VOCABULARY.index("[PAD]"),
        "eos_token_id": VOCABULARY.index("[END]"),
    },
    "llava": {
        "vision_config": {
            **_ENCODER,
            "model_type": "clip_vision_model",
            "image_size": 16,
            "patch_size": 8,
        },
        "text_config": {**_ENCODER, "model_type": "llama", "vocab_size": len(VOCABULARY)},
    },
    "detr": {
        "backbone_config": {
            "model_type": "resnet",
            "embedding_size": 8,
            "hidden_sizes": [8, 8, 8, 8],
            "depths": [1, 1, 1, 1],
            "out_features": ["stage4"],
        },
        "d_model": 32,
        "encoder_layers": 1,
        "decoder_layers": 1,
        "encoder_ffn_dim": 16,
        "decoder_ffn_dim": 16,
    },
}


def tiny_tokenizer(pad_token: str | None = "[PAD]") -> Any:
    """A WordPiece tokenizer that knows a few words, and splits "cats" into "cat" and "##s"."""
    import transformers
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    numbers = {token: number for number, token in enumerate(VOCABULARY)}
    core = Tokenizer(models.WordPiece(numbers, unk_token="[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.decoder = decoders.WordPiece()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token=pad_token, unk_token="[UNK]", eos_token="[END]"
    )


def tiny_model(kind: Any, **settings: Any) -> Any:
    """An untrained BERT, GPT-2, LLaVA or DETR of this class, in eval mode and always the same.

    Its weights are large, so that a mistake in a batch changes its outputs clearly.
    """
    family = kind.config_class.model_type
    if family not in _SETTINGS:
        raise ValueError(f"There is no tiny {family!r}: choose from {sorted(_SETTINGS)}.")
    model = kind(kind.config_class(**copy.deepcopy(_SETTINGS[family]) | settings))
    seeded = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        torch.nn.init.uniform_(weight, -1, 1, generator=seeded)
    return model.eval()
