"""The `abi` family: what the subject's binaries need from a dependency is in each of its releases."""
