name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      matrix:
        include:
          - python: "3.11"
          - python: "3.13"
          - python: "3.11"
            requirements: requirements-lowest.txt
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-go@v5
        with:
          go-version-file: replay/installing/kueue/go.mod
          cache-dependency-path: replay/installing/*/go.sum
      - if: matrix.requirements
        run: echo "REQUIREMENTS=${{ matrix.requirements }}" >> "$GITHUB_ENV"
      - run: bash .ci/run
