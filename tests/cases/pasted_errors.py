"""Errors as people paste them. `messages.json` gives each its family (model-labelled)."""

import json
from pathlib import Path

from batchlab.errors.known_errors import KNOWN_ERRORS

MESSAGES = json.loads(Path(__file__).with_name("messages.json").read_text(encoding="utf-8"))
PASTED = {
    "as it is": lambda text: text,
    "coloured": lambda text: "\x1b[0;31m" + text.replace(":", "\x1b[0m:", 1),
    "colours without escapes": lambda text: "[1;31m" + text.replace(":", "[0m:", 1),
    "Windows": lambda text: text.replace("/", "\\").replace("\n", "\r\n"),
    "quoted": lambda text: "> " + text.replace("\n", "\n> "),
    "one line": lambda text: text.replace("\n", " "),
    "wrapped": lambda text: text.replace(" to ", "\nto ").replace(" of ", " of\n"),
    "curly quotes": lambda text: text.replace("'", "’"),
    "a rank's log": lambda text: "[rank0]: " + text.replace("\n", "\n[rank0]: "),
    "in a question": lambda text: f"Hi, I get this:\n```\n{text}\n```\nAny ideas?",
}
FRAMES = {
    "collating": 'File "collate.py", line 1, in collate\n',
    "loading": 'File "data.py", line 1, in __getitem__\n',
    "loss": 'File "functional.py", line 1, in mse_loss\n',
    "elsewhere": 'File "C:\\my nets\\net.py", line 7, in forward\n',
    "script": 'Cell In[3], line 5, in evaluate(model)\n File "train.py", line 3, in main\n',
}
STACK = KNOWN_ERRORS[0].example
WARNINGS = [
    "/lib/torch/utils/data/dataloader.py:558: UserWarning: This DataLoader will create 8 workers\n"
    "  warnings.warn(_create_warning_msg(\n",
    "/lib/data_collator.py:657: UserWarning: Creating a tensor from a list is slow\n"
    '  batch["labels"] = torch.tensor(batch["labels"])\n',
    "[WARNING|data_collator.py:12] Please activate truncation and/or padding\n",
    "W0101 torch._dynamo hit config.recompile_limit (8)\n",
    f'Traceback (most recent call last):\n  File "collate.py", line 1, in collate\n{STACK}\n',
]
