"""Make a plan's number of batches a multiple of the number of ranks, losing no sample."""

import heapq
import math

import numpy as np

from batchlab.batching.planning import Integers, Limits

MOST_CANDIDATES = 400
MOST_STEPS = 200_000


def split_largest(batches: list[Integers], count: int) -> None:
    """Halve the longest batches until there are `count`. A half fits wherever its whole did."""
    longest = heapq.nlargest(count - len(batches), range(len(batches)), lambda i: len(batches[i]))
    heap = [(-len(batches[place]), place) for place in longest]
    heapq.heapify(heap)
    while len(batches) < count:
        _, place = heapq.heappop(heap)
        batch = batches[place]
        batches[place] = batch[::2]
        batches.append(batch[1::2])
        for half in (place, len(batches) - 1):
            heapq.heappush(heap, (-len(batches[half]), half))


def shared_batches(sizes: Integers, limits: Limits, spare: int) -> list[list[int]] | None:
    """Batches that hold `spare` more samples than their own number, or None if none are found.

    With all other samples alone, these bring a plan down to a multiple of the ranks. It is the
    last resort when nearly every sample fills a batch, and does not depend on the epoch.
    """
    areas = sizes.prod(axis=1, dtype=float)
    smallest = np.argsort(areas, kind="stable")[: MOST_CANDIDATES + spare]
    candidates = smallest[limits.capacity(areas[smallest]) >= 2].tolist()
    sides = dict(zip(candidates, sizes[candidates].tolist()))

    def fits(batch: list[int]) -> bool:
        area = math.prod(map(max, zip(*(sides[index] for index in batch))))
        within_budget = len(batch) * area <= (limits.elements or math.inf)
        return within_budget and len(batch) <= (limits.samples or math.inf)

    stack: list[tuple[int, list[list[int]]]] = [(0, [])]
    steps = 0
    while stack and steps < MOST_STEPS:
        placed, batches = stack.pop()
        if placed - len(batches) == spare:
            return batches
        if len(candidates) - len(batches) < spare:
            continue
        index = candidates[placed]
        stack.append((placed + 1, [*batches, [index]]))
        for place, batch in enumerate(batches):
            steps += 1
            if fits([*batch, index]):
                stack.append(
                    (placed + 1, [*batches[:place], [*batch, index], *batches[place + 1 :]])
                )
    return None
