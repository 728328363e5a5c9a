# Publishes a tag, but only the files that the gate passed.
# The index has to know this file and the environment `release` as a trusted publisher.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}

jobs:
  # To publish wheels from cibuildwheel or another builder, upload them as dist-SOMETHING too.
  sdist:
    name: sdist
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Build the sdist
        env:
          SOURCE: "."
        run: uv build --sdist --out-dir "$RUNNER_TEMP/sdist" "$SOURCE"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: dist-sdist
          path: ${{ runner.temp }}/sdist
          if-no-files-found: error
          overwrite: true

  matrix:
    name: matrix
    needs: sdist
    # For a workflow, ./ is this very commit too, and actionlint does not read $/ yet.
    uses: ./.github/workflows/compat.yml # zizmor: ignore[self-repository]
    permissions:
      contents: read
    with:
      install: "."
      config: ".github/matrix.yaml"
      profile: "release"
      dist: dist-*
      gate: true
      tag: ${{ github.ref_name }}

  # This job has no checkout, and runs none of the project's code.
  publish:
    name: publish
    needs: matrix
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: release
    permissions:
      id-token: write # for trusted publishing
    steps:
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
          ignore-empty-workdir: true
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: compat-passed
          path: dist
      - name: Check that these are the files that the gate passed, and no others
        shell: bash
        env:
          CHECKSUMS: ${{ needs.matrix.outputs.checksums }}
        run: diff <(cd dist && sha256sum -- * | sort) <(sort <<< "${CHECKSUMS:?The gate passed no file}")
      - name: Publish
        run: uv publish --trusted-publishing always dist/*
