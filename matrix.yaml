# TorchRL's matrix. In a checkout of TorchRL, make the subject `.`.
subject: torchrl==0.15.0
index:
  as-of: 2026-12-24  # later uploads are ignored, so that this file keeps its meaning

# The quick default: three cells.
matrix:
  python: [3.11]
  backend: [cpu]
  deps:
    torch: [2.13.0]
    tensordict: [lowest, latest]
  include:
    - {python: 3.12, backend: cuda, torch: 2.15.0, tensordict: latest}

imports:
  - tensordict.tensorclass:NonTensorStack
  - torchrl.objectives.utils:ValueEstimators

suites:
  env: {pytest: "builtin:torchrl/env", timeout: 900}
  loss: {pytest: "builtin:torchrl/loss", timeout: 900}
  buffer: {pytest: "builtin:torchrl/buffer", timeout: 900}
benchmarks: {pytest: "builtin:torchrl/benchmarks"}

# Faults of the wheels on the index. Each is shown in every report, and fails the run once it stops happening.
known:
  - reason: &dead The C++ extension needs torch 2.14 or later, though the wheel admits 2.11.
    subject: &released ===0.15.0
    cells: {torch: "<2.14"}
    probe: native:torchrl._torchrl
    message: _torchrl
  - reason: *dead
    subject: *released
    cells: {torch: "<2.14"}
    suite: buffer
    test: buffer/test_prioritized.py
    message: SumSegmentTreeFp32 is not available
  - reason: *dead
    subject: *released
    finding: abi/missing-symbol
    dependency: torch
    releases: "<2.14"
  - reason: packaging has no lower bound, and its first release lacks a function that TorchRL imports.
    subject: *released
    finding: import/missing-name
    dependency: packaging
    releases: "14.0"

profiles:
  # The oldest Python and dependencies that TorchRL admits.
  oldest:
    matrix:
      python: [3.10]
      backend: [cuda]
      deps: {torch: [lowest], tensordict: [lowest]}

  # The newest of everything. The nightly workflow runs it with --as-of now --pre.
  nightly:
    matrix:
      python: [3.13]
      os: [linux, macos, windows]
      backend: [cpu]
      deps: {torch: [latest], tensordict: [latest]}

  # All that a release claims. Each system runs its own cells, and `compat gate` reads them together.
  release:
    matrix:
      python: claimed
      os: [linux, macos, windows]
      backend: [cpu, cuda]
      deps:
        torch: [lowest, latest]
        tensordict: [lowest, latest]
      exclude:
        - {os: macos, backend: cuda}

  # TorchRL's own tests, from --subject with a checkout, or from --tests-from for a released wheel.
  full:
    matrix:
      python: [3.11]
      backend: [cpu]
      deps: {torch: [2.13.0], tensordict: [latest]}
    install: [pyyaml]
    suites:
      envs: {pytest: "subject:test/envs", timeout: 7200}
      objectives: {pytest: "subject:test/objectives", timeout: 7200}
      rb: {pytest: "subject:test/rb", timeout: 7200}
