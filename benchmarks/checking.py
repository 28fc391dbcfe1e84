"""`check_batching` on pretrained models: what it names, and what it costs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import transformers as hf
from torch import Tensor

from batchlab import check_batching
from benchmarks.timing import best_times, table

TEXTS = [" ".join(["A batch is one tensor."] * count) for count in (1, 4, 2, 6, 3, 5, 1, 2)]
Case = tuple[str, Any, list[Any], Callable[[Any], Any], Callable[[Any], Any]]


def generation() -> Iterator[Case]:
    tokenizer: Any = hf.AutoTokenizer.from_pretrained("distilbert/distilgpt2", padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    model: Any = hf.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    given = (model, TEXTS, partial(tokenizer, padding=True, return_tensors="pt"))

    def counted(batch: Any) -> Any:
        return model(**batch, position_ids=(batch.attention_mask.cumsum(1) - 1).clamp(min=0))

    yield "distilgpt2, left padding", *given, lambda batch: model(**batch)
    yield "The same, with `position_ids`", *given, counted


def embedding() -> Iterator[Case]:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer: Any = hf.AutoTokenizer.from_pretrained(name)
    model = hf.AutoModel.from_pretrained(name)
    given = (model, TEXTS, partial(tokenizer, padding=True, return_tensors="pt"))

    def pooled(batch: Any, **inputs: Tensor) -> Any:
        mask = batch.attention_mask[..., None]
        return (model(**inputs or batch)[0] * mask).sum(1) / mask.sum(1)

    yield "MiniLM, plain mean", *given, lambda batch: model(**batch)[0].mean(1)
    yield "MiniLM, no `attention_mask`", *given, lambda b: pooled(b, input_ids=b.input_ids)
    yield "MiniLM, with both masks", *given, pooled


def speech() -> Iterator[Case]:
    model = hf.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    noise = [torch.randn(n, generator=torch.manual_seed(n)) for n in range(8000, 20000, 2000)]
    collate = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True)
    yield "wav2vec2-base", model, noise, collate, model
    yield "The same, at one length", model, [sound[:8000] for sound in noise], collate, model


@torch.no_grad()
def plain(samples: list[Any], collate: Any, forward: Any) -> None:
    for batch in (samples, *([sample] for sample in samples)):
        forward(collate(batch))


def peak_bytes(run: Callable[[], object]) -> int:
    """The most that torch held at once during a run."""
    with torch.profiler.profile(profile_memory=True) as profiler:
        run()
    events = profiler.profiler.kineto_results.events()
    changes = sorted((e.start_ns(), e.nbytes()) for e in events if e.name() == "[memory]")
    return int(torch.tensor([size for _, size in changes]).cumsum(0).max())


def main() -> None:
    torch.set_num_threads(1)
    rows = []
    for make in (generation, embedding, speech):
        for name, model, samples, collate, forward in make():
            check = partial(check_batching, model.eval(), collate_fn=collate, forward=forward)
            runs: dict[str, Any] = {
                "check": partial(check, samples),
                "plain": partial(plain, samples, collate, forward),
            }
            seconds, result = best_times(runs, rounds=3), check(samples)
            layer = "None" if result.ok else f"`{result.layer}`" if result.layer else "The caller"
            rows.append(
                [name, f"{result.gap:.1g}", layer, f"{seconds['check'] / seconds['plain']:.1f}"]
            )
    table(["Model and use", "Gap", "First difference", "Time ÷ plain passes"], rows)

    _, model, samples, collate, forward = next(embedding())
    check = partial(check_batching, model, collate_fn=collate, forward=forward)
    rows = []
    for many in (samples, samples * 8):
        ours, theirs = (
            peak_bytes(partial(run, many))
            for run in (check, partial(plain, collate=collate, forward=forward))
        )
        rows.append([str(len(many)), f"{(ours - theirs) / 1e6:.1f}"])
    table(["MiniLM, samples", "Peak MB above the plain passes"], rows)


if __name__ == "__main__":
    main()
