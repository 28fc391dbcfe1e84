name: Site

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency: pages

env:
  BATCHLAB_REPOSITORY: ${{ github.repository }}

jobs:
  colab:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python run.py standalone
      - name: Replace the colab branch with one commit of these files
        run: |
          export GIT_INDEX_FILE="$PWD/build/index"
          git --work-tree=build/standalone add --all
          tree=$(git write-tree)
          commit=$(git -c user.name=Site -c user.email= commit-tree -m "Lessons for Colab" "$tree")
          git push --force origin "$commit:refs/heads/colab"

  build:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python run.py site
      - uses: actions/upload-pages-artifact@v4
        with:
          path: build/site

  deploy:
    needs: [build, colab]
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
