"""A place for a lesson's own files, and ways to run its code in other processes."""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

PATIENCE = 240  # seconds


@cache
def _scratch() -> "TemporaryDirectory[str]":
    return TemporaryDirectory(ignore_cleanup_errors=True)


def scratch_folder() -> Path:
    """A temporary folder, which stays the same until Python ends and then goes."""
    return Path(_scratch().name)


def unpickle_in_new_python(value: Any) -> None:
    """Print whether a spawned worker could load `value`. Unlike a loader, this cannot hang."""
    command = [sys.executable, "-P", "-c", "import pickle, sys; pickle.load(sys.stdin.buffer)"]
    variables = os.environ | {"PYTHONPATH": _import_path(), "NO_COLOR": "1"}
    result = subprocess.run(
        command, input=pickle.dumps(value), env=variables, capture_output=True, timeout=PATIENCE
    )
    if result.returncode == 0:
        print("It loads.")
    else:
        error = result.stderr.decode(errors="replace").splitlines()[-1]
        print(error.partition(" on <module")[0])  # the rest differs among versions of Python


def on_two_ranks(function: Callable[..., Any], *arguments: Any, **variables: str) -> list[Any]:
    """Call an importable function in two processes of one group, and return what each returned.

    `variables` go into their environment. An error on either rank is raised here.
    """
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "job").write_bytes(pickle.dumps((function, arguments)))
        try:
            # -P keeps this package's files, such as data.py, off the ranks' import path.
            _run_twice(["-P", str(Path(__file__).with_name("rank_main.py")), name], variables)
        except RuntimeError as failure:
            # The first error is the cause. The other rank then only loses its connection.
            if errors := sorted(folder.glob("error*"), key=lambda path: path.stat().st_mtime_ns):
                raise pickle.loads(errors[0].read_bytes()) from failure
            raise
        return [pickle.loads((folder / f"result{rank}").read_bytes()) for rank in (0, 1)]


def run_two_ranks(script: str | Path) -> None:
    """Run a script twice at once, with the variables that `torchrun` sets, and with MEETING.

    The ranks find each other through the file at that address, so no launcher has to listen.
    """
    _run_twice([str(script)], {})
    print("Both have finished.")


def _import_path() -> str:
    """This process's own, as a spawned worker gets it."""
    return os.pathsep.join([*sys.path, str(Path(__file__).parents[2])])


def _run_twice(arguments: list[str], variables: dict[str, str]) -> None:
    with TemporaryDirectory() as folder:
        shared = (
            os.environ
            | variables
            | {
                "MEETING": Path(folder, "meeting").as_uri(),
                "WORLD_SIZE": "2",
                "LOCAL_WORLD_SIZE": "2",
                "GROUP_RANK": "0",
                "MASTER_ADDR": "127.0.0.1",  # frameworks want these two, and do not use them here
                "MASTER_PORT": "0",
                "OMP_NUM_THREADS": "1",
                "PYTHONPATH": _import_path(),
            }
        )
        if sys.platform != "win32":
            shared["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
        print("Starting two ranks. This takes some seconds.", end="", flush=True)
        with Path(folder, "log").open("w+", encoding="utf-8", errors="replace") as log:
            settings = [shared | {"RANK": rank, "LOCAL_RANK": rank} for rank in "01"]
            command = [sys.executable, *arguments]
            ranks = [subprocess.Popen(command, env=s, stdout=log, stderr=log) for s in settings]
            if not _succeed(ranks):
                log.seek(0)
                statuses = [rank.returncode for rank in ranks]
                raise RuntimeError(
                    f"A rank failed, or took over {PATIENCE} s. Statuses: {statuses}\n{log.read()}"
                )


def _succeed(ranks: list[subprocess.Popen[bytes]]) -> bool:
    """Wait for all, but only until one fails, since the others would wait for it."""
    try:
        for _ in range(PATIENCE):
            statuses = [rank.poll() for rank in ranks]
            if any(statuses) or None not in statuses:
                return not any(statuses)
            print(".", end="", flush=True)  # to show that it has not hung
            time.sleep(1)
        return False
    finally:
        print(flush=True)
        for rank in ranks:
            rank.kill()
            rank.wait()
