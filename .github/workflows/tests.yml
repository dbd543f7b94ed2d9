name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120  # without fork, every run imports torch
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install torch without CUDA
        if: runner.os == 'Linux'
        run: |
          python3 -m venv .venv
          .venv/bin/pip install --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch torchvision
      - run: make test
