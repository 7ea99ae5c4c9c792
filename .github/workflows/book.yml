name: Test and publish

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest  # has Chromium, for the browser tests
    timeout-minutes: 40
    env:
      BLINDARRAY_DATA: ${{ github.workspace }}/.recordings_cache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - uses: actions/cache@v4
        with:
          path: .recordings_cache
          key: recordings-${{ hashFiles('lib/blindarray/recordings/registry.txt') }}
      - name: Install PyTorch without CUDA
        run: |
          python -m venv .venv
          .venv/bin/pip install "$(grep '^torch==' requirements.txt)" --index-url https://download.pytorch.org/whl/cpu
      - run: make data
      - run: make test JOBS=4
      - run: make book wheel
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
