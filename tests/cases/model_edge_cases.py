"""Forty more models for `check_batching`, labelled before it was run on them (model-labelled).

The format is that of `model_cases`. Run this file to judge the installed package.
"""

from typing import Any

import timm
import torch
import torch.nn.functional as F
import transformers as hf
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch_geometric import nn as gnn
from torch_geometric.data import Batch, Data

from model_cases import (
    Net,
    encoder,
    masked_mean,
    on_frames,
    on_images,
    pad_frames,
    registry,
)

Arguments = dict[str, Any]
MIXING = "other samples|across|between samples|batch axis|each other"
TINY = {
    "vocab_size": 50,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}


def on_tokens(model: nn.Module, forward: Any, side: str = "right") -> Arguments:
    def collate(batch: list[Tensor]) -> dict[str, Tensor]:
        ids = pad_sequence(batch, batch_first=True, padding_side=side)
        return {"input_ids": ids, "attention_mask": (ids != 0).long()}

    samples = [torch.randint(3, 50, (length,)) for length in (7, 13, 4, 10)]
    return {"model": model.eval(), "samples": samples, "collate_fn": collate, "forward": forward}


def on_graphs(model: nn.Module) -> Arguments:
    samples = [Data(torch.randn(n, 8), torch.randint(n, (2, 2 * n))) for n in (5, 9, 7)]
    return {
        "model": model.eval(),
        "samples": samples,
        "collate_fn": Batch.from_data_list,
        "forward": lambda b: model(b.x, b.edge_index, b.batch),
    }


def on_rows(model: nn.Module) -> Arguments:
    return {"model": model, "samples": list(torch.randn(6, 8)), "collate_fn": torch.stack}


def pad_time_first(batch: list[Tensor]) -> tuple[Tensor, Tensor]:
    padded, mask = pad_frames(batch)
    return padded.transpose(0, 1), mask


def gpt2() -> nn.Module:
    ends = {"bos_token_id": 1, "eos_token_id": 2}
    return hf.GPT2LMHeadModel(hf.GPT2Config(vocab_size=50, n_embd=16, n_layer=2, n_head=2, **ends))


CASES, case = registry()


@case(layer="encoder.layer.0.attention.self", says="mask")
def bert_called_without_its_mask() -> Arguments:
    model = hf.BertModel(hf.BertConfig(**TINY))
    return on_tokens(model, lambda b: model(b["input_ids"]))


@case(layer="transformer", says="position")
def gpt2_padded_on_the_left() -> Arguments:
    model = gpt2()
    return on_tokens(model, lambda b: model(**b).logits[:, -1], "left")


@case(layer="", says="last")
def next_token_read_from_right_padding() -> Arguments:
    model = gpt2()
    return on_tokens(model, lambda b: model(**b).logits[:, -1])


@case(layer="", says="first|left")
def class_token_read_from_left_padding() -> Arguments:
    model = hf.LlamaModel(hf.LlamaConfig(**TINY))

    def forward(b: dict[str, Tensor]) -> Tensor:
        positions = (b["attention_mask"].cumsum(1) - 1).clamp(min=0)
        return model(**b, position_ids=positions).last_hidden_state[:, 0]

    return on_tokens(model, forward, "left")


@case(layer="feature_extractor.conv_layers.0.layer_norm", says="norm")
def wav2vec2_with_group_norm() -> Arguments:
    convolutions = {"conv_dim": (8, 8), "conv_kernel": (10, 3), "conv_stride": (5, 2)}
    config = hf.Wav2Vec2Config(**TINY, **convolutions, num_conv_pos_embeddings=4)
    model = hf.Wav2Vec2Model(config).eval()
    return {
        "model": model,
        "samples": [torch.randn(n) for n in (400, 640, 250)],
        "collate_fn": pad_frames,
        "forward": lambda b: model(b[0], attention_mask=b[1].long()),
    }


@case(layer="decoder.block.0.layer.1.EncDecAttention", says="mask")
def t5_decoder_not_given_the_source_mask() -> Arguments:
    config = hf.T5Config(vocab_size=50, d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2)
    model = hf.T5ForConditionalGeneration(config)

    def forward(b: dict[str, Tensor]) -> Tensor:
        start = torch.ones(len(b["input_ids"]), 3, dtype=torch.long)
        return model(encoder_outputs=model.encoder(**b), decoder_input_ids=start).logits

    return on_tokens(model, forward)


@case(layer="bag", says="padding_idx|mean|pool|averag")
def embedding_bag_without_a_padding_index() -> Arguments:
    bag = nn.EmbeddingBag(50, 8)
    model = Net(lambda net, ids: net.head(net.bag(ids)), bag=bag, head=nn.Linear(8, 3))
    return on_tokens(model, lambda b: model(b["input_ids"]))


@case(layer="", says="sum|mean|averag|reduc")
def sentence_score_sums_over_the_padding() -> Arguments:
    model = gpt2()

    def forward(b: dict[str, Tensor]) -> Tensor:
        scores = model(**b).logits[:, :-1].log_softmax(-1)
        return scores.gather(2, b["input_ids"][:, 1:, None]).sum(dim=(1, 2))

    return on_tokens(model, forward)


@case(layer="rnn", says="pack")
def final_state_of_a_time_first_lstm() -> Arguments:
    model = Net(lambda net, x, mask: net.rnn(x)[1][0][-1], rnn=nn.LSTM(8, 6, num_layers=2))
    return on_frames(model.eval(), pad_time_first)


@case(layer="rnn", says="batch_first")
def gru_without_batch_first() -> Arguments:
    model = Net(lambda net, x, mask: masked_mean(net.rnn(x)[0], mask), rnn=nn.GRU(8, 6))
    return on_frames(model.eval())


@case(layer="layer.self_attn", says="batch_first")
def transformer_without_batch_first() -> Arguments:
    layer = nn.TransformerEncoderLayer(8, 2, 16)
    return on_frames(Net(lambda net, x, mask: net.layer(x), layer=layer).eval())


@case(layer="attention", says="mask")
def padding_mask_given_as_floats() -> Arguments:
    def run(net: Any, x: Tensor, mask: Tensor) -> Tensor:
        return net.attention(x, x, x, key_padding_mask=(~mask).float())[0]

    return on_frames(Net(run, attention=nn.MultiheadAttention(8, 2, batch_first=True)).eval())


@case(layer="pool", says="softmax|mask")
def attention_pool_masked_after_the_softmax() -> Arguments:
    def pool(net: Any, x: Tensor, mask: Tensor) -> Tensor:
        return (net.score(x).softmax(dim=1) * mask[..., None] * x).sum(dim=1)

    model = Net(lambda net, x, mask: net.pool(x, mask), pool=Net(pool, score=nn.Linear(8, 1)))
    return on_frames(model.eval())


@case(layer="", says="max")
def maximum_of_negative_scores_meets_zeros() -> Arguments:
    def run(net: Any, x: Tensor, mask: Tensor) -> Tensor:
        return (net.frames(x).log_softmax(-1) * mask[..., None]).amax(dim=1)

    return on_frames(Net(run, frames=nn.Linear(8, 4)).eval())


@case(layer="norm", says="norm")
def instance_norm_over_padded_time() -> Arguments:
    model = Net(lambda net, x, mask: net.norm(x.transpose(1, 2)), norm=nn.InstanceNorm1d(8))
    return on_frames(model.eval())


@case(layer="", says="flip|revers")
def sequence_reversed_with_its_padding() -> Arguments:
    def run(net: Any, x: Tensor, mask: Tensor) -> Tensor:
        return masked_mean(net.frames(x) * x.flip(1), mask)

    return on_frames(Net(run, frames=nn.Linear(8, 8)).eval())


@case(layer="", says="length|divid|mean|averag")
def masked_sum_divided_by_the_padded_length() -> Arguments:
    def run(net: Any, x: Tensor, mask: Tensor) -> Tensor:
        return net.head((net.frames(x) * mask[..., None]).sum(dim=1) / x.shape[1])

    return on_frames(Net(run, frames=nn.Linear(8, 8), head=nn.Linear(8, 2)).eval())


@case(layer="", says="order|sort|" + MIXING)
def batch_sorted_and_never_put_back() -> Arguments:
    def run(net: Any, x: Tensor, mask: Tensor) -> Tensor:
        lengths, order = mask.sum(dim=1).sort(descending=True)
        return net.rnn(pack_padded_sequence(x[order], lengths, batch_first=True))[1][-1]

    return on_frames(Net(run, rnn=nn.GRU(8, 6, batch_first=True)).eval())


@case(layer="pool", says="mean|pool|averag")
def unmasked_pool_in_bfloat16() -> Arguments:
    def run(net: Any, x: Tensor, mask: Tensor) -> Tensor:
        return net.pool(net.frames(x.bfloat16()).transpose(1, 2)).flatten(1)

    model = Net(run, frames=nn.Linear(8, 16), pool=nn.AdaptiveAvgPool1d(1))
    return on_frames(model.bfloat16().eval())


@case(layer="1", says="mean|pool|averag")
def squeeze_and_excite_on_padded_images() -> Arguments:
    return on_images(nn.Sequential(nn.Conv2d(3, 16, 1), timm.layers.SqueezeExcite(16)).eval())


@case(layer="1", says="track_running_stats|running stat")
def batch_norm_without_running_statistics() -> Arguments:
    norm = nn.BatchNorm2d(4, track_running_stats=False)
    return on_images(nn.Sequential(nn.Conv2d(3, 4, 1), norm).eval(), equal=True)


@case(layer="quantize", says=MIXING)
def quantized_with_one_scale_for_the_batch() -> Arguments:
    def quantize(net: Any, x: Tensor) -> Tensor:
        step = x.abs().max() / 127
        return (x / step).round() * step

    model = Net(
        lambda net, x: net.out(net.quantize(x)), quantize=Net(quantize), out=nn.Linear(8, 3)
    )
    return on_rows(model.eval())


@case(layer="", says="dropout|random")
def functional_dropout_ignores_eval() -> Arguments:
    return on_rows(Net(lambda net, x: F.dropout(net.hidden(x)), hidden=nn.Linear(8, 16)).eval())


@case(layer="latent", says="random")
def autoencoder_samples_its_latent() -> Arguments:
    latent = Net(lambda net, x: net.mean(x) + 0.1 * torch.randn(len(x), 4), mean=nn.Linear(8, 4))
    model = Net(lambda net, x: net.decoder(net.latent(x)), latent=latent, decoder=nn.Linear(4, 8))
    return on_rows(model.eval())


@case(layer="norm", says=MIXING)
def graph_norm_not_given_the_batch_vector() -> Arguments:
    def run(net: Any, x: Tensor, edges: Tensor, batch: Tensor) -> Tensor:
        return gnn.global_max_pool(net.norm(net.conv(x, edges)), batch)

    return on_graphs(Net(run, conv=gnn.GCNConv(8, 6), norm=gnn.GraphNorm(6)))


@case(layer="", says=MIXING)
def heads_merged_in_the_wrong_order() -> Arguments:
    def run(net: Any, x: Tensor) -> Tensor:
        return net.out(torch.stack([net.left(x), net.right(x)]).reshape(len(x), -1))

    return on_rows(
        Net(run, left=nn.Linear(8, 4), right=nn.Linear(8, 4), out=nn.Linear(8, 3)).eval()
    )


@case(layer=None)
def bert_with_every_output() -> Arguments:
    model = hf.BertModel(hf.BertConfig(**TINY, attn_implementation="eager"))
    return on_tokens(model, lambda b: model(**b, output_hidden_states=True, output_attentions=True))


@case(layer=None)
def gpt2_on_the_left_with_positions() -> Arguments:
    model = gpt2()

    def forward(b: dict[str, Tensor]) -> Any:
        return model(**b, position_ids=(b["attention_mask"].cumsum(1) - 1).clamp(min=0))

    return on_tokens(model, forward, "left")


@case(layer=None)
def rotary_positions_do_not_mind_left_padding() -> Arguments:
    model = hf.LlamaForCausalLM(hf.LlamaConfig(**TINY))
    return on_tokens(model, lambda b: model(**b, use_cache=False), "left")


@case(layer=None)
def bert_in_bfloat16() -> Arguments:
    model = hf.BertForSequenceClassification(hf.BertConfig(**TINY)).bfloat16()
    return on_tokens(model, lambda b: model(**b))


@case(layer=None)
def time_first_transformer() -> Arguments:
    layer = nn.TransformerEncoderLayer(8, 2, 16)
    model = Net(lambda net, x, mask: net.layer(x, src_key_padding_mask=~mask), layer=layer)
    return on_frames(model.eval(), pad_time_first)


@case(layer=None)
def packed_lstm_with_all_its_states() -> Arguments:
    def run(net: Any, x: Tensor, mask: Tensor) -> Any:
        packed = pack_padded_sequence(x, mask.sum(dim=1), batch_first=True, enforce_sorted=False)
        frames, states = net.rnn(packed)
        return pad_packed_sequence(frames, batch_first=True), states

    return on_frames(Net(run, rnn=nn.LSTM(8, 6, num_layers=2, bidirectional=True)).eval())


@case(layer=None)
def causal_convolutions() -> Arguments:
    def run(net: Any, x: Tensor, mask: Tensor) -> Tensor:
        hidden = net.first(F.pad(x.transpose(1, 2), (2, 0))).relu()
        return net.second(F.pad(hidden, (2, 0)))

    layers = {"first": nn.Conv1d(8, 6, 3), "second": nn.Conv1d(6, 4, 3, stride=2)}
    return on_frames(Net(run, **layers).eval())


@case(layer=None)
def encoder_stack_in_float16() -> Arguments:
    def run(net: Any, x: Tensor, mask: Tensor) -> Tensor:
        return masked_mean(net.stack(x.half(), src_key_padding_mask=~mask), mask)

    return on_frames(Net(run, stack=nn.TransformerEncoder(encoder(), 3)).half().eval())


@case(layer=None)
def pointer_scores_with_minus_infinity() -> Arguments:
    def run(net: Any, x: Tensor, mask: Tensor) -> Any:
        scores = net.score(x)[..., 0].masked_fill(~mask, -torch.inf).log_softmax(dim=1)
        return {"scores": scores, "best": scores.argmax(dim=1)}

    return on_frames(Net(run, score=nn.Linear(8, 1)).eval())


@case(layer=None)
def experts_that_each_see_some_rows() -> Arguments:
    def run(net: Any, x: Tensor) -> Tensor:
        choice, output = net.gate(x).argmax(dim=1), torch.zeros_like(x)
        for index, expert in enumerate(net.experts):
            output[choice == index] = expert(x[choice == index])
        return output

    experts = nn.ModuleList(nn.Linear(8, 8) for _ in range(3))
    return on_rows(Net(run, gate=nn.Linear(8, 3), experts=experts).eval())


@case(layer=None)
def graph_attention_with_a_pool() -> Arguments:
    def run(net: Any, x: Tensor, edges: Tensor, batch: Tensor) -> Tensor:
        return gnn.global_mean_pool(net.norm(net.conv(x, edges), batch).relu(), batch)

    return on_graphs(Net(run, conv=gnn.GATConv(8, 3, heads=2), norm=gnn.GraphNorm(6)))


@case(layer=None)
def graph_with_an_output_for_each_node() -> Arguments:
    return on_graphs(Net(lambda net, x, edges, batch: net.conv(x, edges), conv=gnn.SAGEConv(8, 4)))


@case(layer=None)
def swin_folds_windows_into_the_batch() -> Arguments:
    sizes = {"embed_dim": 8, "depths": (2, 2), "num_heads": (1, 2), "window_size": 3}
    model = timm.models.SwinTransformer(img_size=48, num_classes=5, **sizes)
    return on_images(model.eval(), equal=True)


@case(layer=None)
def one_list_of_tags_for_each_sample() -> Arguments:
    def run(net: Any, x: Tensor, mask: Tensor) -> list[Tensor]:
        return [scores[real] for scores, real in zip(net.tags(x), mask, strict=True)]

    return on_frames(Net(run, tags=nn.Linear(8, 4)).eval())
