# compat's own tests and linters.
name: Tests

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  tests:
    name: ${{ matrix.runner }}, Python ${{ matrix.python }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - &checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - &uv
        uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
      - name: Test
        env:
          PYTHON: ${{ matrix.python }}
        run: uv run --python "$PYTHON" --extra dev pytest -n auto

  lint:
    name: lint
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
    steps:
      - *checkout
      - *uv
      - name: Code
        run: uv run --extra dev nox -s lint
      - name: Workflows
        run: |
          go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
          uv run --extra dev zizmor --offline --strict-collection --persona pedantic .github

  # The one check to require. It runs whatever became of the others, since a skipped job would satisfy it.
  all:
    name: all tests
    needs: [tests, lint]
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - name: Require every job
        env:
          RESULTS: ${{ needs.tests.result }} ${{ needs.lint.result }}
        run: test "$RESULTS" = "success success"
