"""Finds what the checked package's code uses, and under which conditions.

There are three steps:

1. `scanner` walks one file into the `records`: each use, with the conditions (guards) around it. It relies on
   `expressions`, `scopes`, `guards`, `features` and `dataclass_defaults`. `program` joins the files' scans.
2. `conditions` evaluates a guard for one target and one release of a dependency, with `guard_values` and
   `versions`. Where it cannot, `guard_kinds` guesses from the guard's words what kind of test it is.
3. `reach` combines the guards on the way to a use into how certain the use is to run.

`syntax` stands apart: it asks ruff which Python versions can parse each file.
"""
