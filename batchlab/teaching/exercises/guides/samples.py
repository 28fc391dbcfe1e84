"""Exercises on repairing and joining samples."""

import torch

from batchlab.teaching.exercises.trial import Trial, exercise


@exercise("Decide by the dtype whether to scale. Then repeat one channel, or keep the first three.")
def mend_image(trial: Trial) -> None:
    channels, brightest = trial.random.choice([1, 3, 4]), trial.random.choice([1, 255])
    stored = torch.randint(brightest + 1, (channels, *trial.size(1, 5)), dtype=torch.uint8)
    wanted = stored[[0, 0, 0] if channels == 1 else [0, 1, 2]] / 255
    trial.expect(trial.call(trial.random.choice([stored, stored / 255])), wanted)


@exercise(errors={"Sizes of tensors must match": "The edges are joined along axis 1."})
def graph_collate(trial: Trial) -> None:
    counts = [trial.number(1, 5) for _ in range(trial.number(1, 3))]
    nodes = [torch.rand(count, 3) for count in counts]
    edges = [torch.randint(count, (2, trial.number(1, 3))) for count in counts]
    trial.case = f"graphs of {counts} nodes, with the edges {[pairs.tolist() for pairs in edges]}"
    batch = trial.collate(list(zip(nodes, edges)))
    got_nodes, got_edges, got_index = trial.fields(batch, "nodes", "edges", "index")

    trial.expect(got_nodes, torch.cat(nodes), "nodes", "Concatenate the nodes, with no padding.")
    shifted = [pairs + sum(counts[:graph]) for graph, pairs in enumerate(edges)]
    trial.expect(
        got_edges,
        torch.cat(shifted, dim=1),
        "edges",
        "Shift a graph's edges by all the nodes before it, those with no edge included.",
    )
    index = torch.tensor([graph for graph, count in enumerate(counts) for _ in range(count)])
    trial.expect(got_index, index, "index", "Repeat each graph's number once for each node.")
