"""Set up the course and run it. `python run.py --help` lists the commands."""

import sys

# This file keeps to syntax that any Python reads, so that an old one gets this far.
if sys.version_info < (3, 11):
    sys.exit(
        "This course needs Python 3.11 or newer, and this is "
        + sys.version.split()[0]
        + ": install one from python.org, then run this command with it."
    )

from tools.commands import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
