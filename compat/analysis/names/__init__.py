"""Tells whether a release has a module or a name, from its files and without running them.

A question is a `Need`, and its `Answer` is present, absent or unknown (`verdicts`). From the top down:

- `answers` is the entry point, and caches. `dotted_paths` takes a need apart into single lookups.
- `resolver` looks up one name in one module of a `release`. It calls on `stars` for star imports and `lazy` for
  `__getattr__`, which call back through the protocol in `lookup`. `compiled`, `export_scan` and `side_effects`
  search file contents where there is no code to follow, or too much.
- `modules`, `statements`, `expressions`, `calls`, `containers` and `strings` are an abstract interpreter that
  finds the namespace of a module. `execution` holds its state, `values` its data, and `targets`
  what it knows of the Python and the system.
"""
