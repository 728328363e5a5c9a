# Finds what the next release of a dependency will break, before users install it.
name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}

jobs:
  matrix:
    name: matrix
    # For a workflow, ./ is this very commit too, and actionlint does not read $/ yet.
    uses: ./.github/workflows/compat.yml # zizmor: ignore[self-repository]
    permissions:
      contents: read
    with:
      install: "."
      config: "matrix.yaml"
      profile: "nightly"
      newest: true
