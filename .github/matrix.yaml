# compat's own package, which has to pass its own gate to be released.
subject: ..
# Each claimed Python once, on this machine.
matrix:
  python: claimed
  deps: {pydantic: [lowest, latest]}
  exclude:
    - {python: 3.11, pydantic: latest}
    - {python: 3.12, pydantic: lowest}
    - {python: 3.13, pydantic: lowest}
imports: [compat.cli.run, compat.cli.check, compat.cli.gate, compat.cli.report]
install: [hypothesis, jsonschema]
suites:
  # Each release of pydantic spells the generated schema in its own way.
  unit: {pytest: "subject:tests/config", args: -k "not shipped_schema"}
  # Real runs of the installed package, from the plan to the gate.
  gate: subject:tests/judge/test_gate.py

profiles:
  release:
    matrix:
      python: claimed
      os: [linux, macos, windows]
      # Those whose interfaces compat leans on most.
      deps: {packaging: [lowest, latest], pydantic: [lowest, latest], uv: [lowest, latest]}
      reduce: pairwise
