name: Weekly

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  colab-versions:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python run.py colab

  newest-torch:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install --editable ".[dev]" # floors only, so pip takes the newest of each
      - run: python -m tools.refresh --dry-run
      - run: >- # all but the tests of set-up and of pages, which are about the pinned versions
          python -m pytest tests --numprocesses=2
          --ignore=tests/test_{installed,lab,publish,run,site,standalone}.py
