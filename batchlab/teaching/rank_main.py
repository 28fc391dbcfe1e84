"""What each process of `on_two_ranks` runs. Its argument is the folder that holds the job."""

import os
import pickle
import sys
from pathlib import Path

import torch.distributed as dist


def main(folder: Path) -> None:
    rank = int(os.environ["RANK"])
    dist.init_process_group("gloo", os.environ["MEETING"], rank=rank, world_size=2)
    try:
        function, arguments = pickle.loads((folder / "job").read_bytes())
        result = function(*arguments)
    except Exception as error:
        pickled = pickle.dumps(error)
        (folder / f"writing{rank}").write_bytes(pickled)
        (folder / f"writing{rank}").rename(folder / f"error{rank}")  # a kill may come any moment
        raise
    (folder / f"result{rank}").write_bytes(pickle.dumps(result))
    dist.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
