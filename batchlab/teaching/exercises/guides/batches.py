"""Exercises on the batches of an epoch."""

from batchlab.teaching.exercises.trial import Trial, exercise


@exercise("Count every index over all ranks and batches. Then go through range(count).")
def audit(trial: Trial) -> None:
    times = [trial.random.choice([0, 1, 1, 1, 2, 3]) for _ in range(trial.number(3, 7))]
    seen = [index for index, repeats in enumerate(times) for _ in range(repeats)]
    trial.random.shuffle(seen)
    batches = [seen[start : start + 2] for start in range(0, len(seen), 2)]
    ranks = trial.number(1, 3)
    missed = [index for index, repeats in enumerate(times) if repeats == 0]
    repeated = [index for index, repeats in enumerate(times) if repeats > 1]
    result = trial.call([batches[rank::ranks] for rank in range(ranks)], len(times))
    trial.expect(result, (missed, repeated))
