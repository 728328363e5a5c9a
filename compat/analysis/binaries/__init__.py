"""Reads the symbols that ELF, Mach-O and PE files import and export, on any host.

`tables` is the entry point: it picks the reader for a platform and caches the result. `elf`, `macho` and `pe`
each parse one format into the types of `model`.

The readers are hand-written because a check reads the libraries of many releases, inside remote wheels, and
`libtorch_cpu.so` alone inflates to about 420 MB. They ask only for the byte ranges that hold symbols, and
unpack whole tables at once. `elf` has the measurement.
"""
