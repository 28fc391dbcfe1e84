"""The commands of `run.py`."""

import subprocess
import sys

from tools import ROOT
from tools.environment import SetupError, prepare

USAGE = """\
usage: python run.py [COMMAND] [OPTIONS]

  (no command)          open lesson 00 in JupyterLab; options go to JupyterLab
  test [OPTIONS]        run every test and check every lesson; options go to pytest
  lint                  run ruff and mypy
  refresh [LESSON ...]  run lessons and store their outputs
  site                  build the website into build/site/
  wheel                 build the wheel, with the lessons and their data, into dist/
  colab [--python PATH] run every lesson on Colab's package versions
  publish URL REF       set the address that Colab installs the course from
"""

# Each command is the modules that it runs, in order. Options go to the last.
COMMANDS = {
    "test": [["pytest", "--nbval"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]],
    "refresh": [["tools.refresh"]],
    "site": [["tools.site"]],
    "wheel": [["hatchling", "build", "--target", "wheel"]],
}
# These need no environment, or make their own.
BARE_COMMANDS = {"colab": "tools.colab", "publish": "tools.publish"}
OPEN_COURSE = [["batchlab.lab", "notebooks"]]


def main(arguments: list[str]) -> int:
    """Set up what the command needs, run it, and return its exit status."""
    name = arguments[0] if arguments else "-"
    requirements = [ROOT / "requirements.txt"]
    if name in ("-h", "--help"):
        print(USAGE, end="")
        return 0
    if name in BARE_COMMANDS:
        return _run([sys.executable, "-m", BARE_COMMANDS[name], *arguments[1:]])
    if name in COMMANDS:
        steps, options = COMMANDS[name], arguments[1:]
        requirements.append(ROOT / "requirements-dev.txt")
    elif name.startswith("-"):
        steps, options = OPEN_COURSE, arguments
    else:
        print(f"Unknown command {name!r}.\n\n{USAGE}", end="", file=sys.stderr)
        return 2
    try:
        python = prepare(ROOT / ".venv", requirements)
        for step in [*steps[:-1], steps[-1] + options]:
            if status := _run([str(python), "-m", *step]):
                return status
    except SetupError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nStopped. The same command picks up from here.", file=sys.stderr)
        return 130
    return 0


def _run(command: list[str]) -> int:
    with subprocess.Popen(command, cwd=ROOT) as child:
        while True:
            try:
                return child.wait()
            except KeyboardInterrupt:
                # Ctrl-C reached the child too, and JupyterLab asks before it stops.
                continue
