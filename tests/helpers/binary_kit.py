"""Small ELF, Mach-O and PE files that have symbol tables and no code, for any host.

Each takes the symbols that it defines, and those that it needs by library.
"""

import struct


def _table(names, first=b"\0"):
    table, offsets = bytearray(first), {}
    for name in dict.fromkeys(names):
        offsets[name] = len(table)
        table += name.encode() + b"\0"
    return bytes(table), offsets


def elf(defines=(), needs=None, *, weak=(), filler=b"", sections=True):
    """`filler` goes between the symbols and their names, as in a library that patchelf has rewritten."""
    needs = needs or {}
    wanted = [symbol for symbols in needs.values() for symbol in symbols]
    libraries = [library for library in needs if library]
    names, at = _table([*libraries, *wanted, *weak, *defines])
    rows = [(s, 0x12, 0) for s in wanted] + [(s, 0x22, 0) for s in weak] + [(s, 0x12, 1) for s in defines]
    symbols = bytes(24) + b"".join(
        struct.pack("<IBBHQQ", at[s], info, 0, where, 0, 0) for s, info, where in rows
    )
    hash_at = 64 + 2 * 56
    symbols_at = hash_at + 8
    dynamic_at = symbols_at + len(symbols)
    names_at = dynamic_at + 16 * (len(libraries) + 5) + len(filler)
    tags = [
        *((1, at[name]) for name in libraries),
        (4, hash_at),
        (6, symbols_at),
        (5, names_at),
        (10, len(names)),
        (0, 0),
    ]
    dynamic = b"".join(struct.pack("<QQ", *tag) for tag in tags)
    end = names_at + len(names)
    header = b"\x7fELF\x02\x01\x01" + bytes(9)
    table_at, section_count = (end, 3) if sections else (0, 0)
    header += struct.pack("<HHIQQQIHHHHHH", 3, 62, 1, 0, 64, table_at, 0, 64, 56, 2, 64, section_count, 0)
    header += struct.pack("<IIQQQQQQ", 1, 4, 0, 0, 0, end, end, 8)
    header += struct.pack("<IIQQQQQQ", 2, 4, dynamic_at, dynamic_at, 0, len(dynamic), len(dynamic), 8)
    table = bytes(64) + struct.pack(
        "<IIQQQQIIQQ", 0, 11, 2, symbols_at, symbols_at, len(symbols), 2, 1, 8, 24
    )
    table += struct.pack("<IIQQQQIIQQ", 0, 3, 2, names_at, names_at, len(names), 0, 0, 1, 0)
    image = header + struct.pack("<II", 0, len(rows) + 1) + symbols + dynamic + filler + names
    return image + table if sections else image


def _trie(names):
    """A root, one node for the underscore that all names start with, and a leaf for each."""
    edges = [name[1:].encode() + b"\0" for name in names]
    leaves_at = 5 + 2 + sum(len(edge) + 2 for edge in edges)
    offsets = [leaves_at + 4 * number for number in range(len(edges))]
    node = b"".join(edge + bytes([at & 127 | 128, at >> 7]) for edge, at in zip(edges, offsets, strict=True))
    return b"\0\x01_\0\x05" + bytes([0, len(edges)]) + node + b"\x02\0\0\0" * len(edges)


def macho(defines=(), needs=None, *, weak=(), reexports=(), cpu=0x0100000C, trie=True):
    needs = needs or {}
    libraries = [library for library in needs if library]
    commands = []
    for kind, library in [*((0xC, name) for name in libraries), *((0x8000001F, name) for name in reexports)]:
        path = (library if library.startswith("/") else f"@rpath/{library}").encode().ljust(104, b"\0")
        commands.append(struct.pack("<6I", kind, 128, 24, 0, 0, 0) + path)
    rows = [(symbol, 0x0F, 0) for symbol in defines] + [(symbol, 1, 0x140) for symbol in weak]
    for library, symbols in needs.items():
        rows += [(symbol, 1, (libraries.index(library) + 1 if library else 0xFE) << 8) for symbol in symbols]
    names, at = _table(row[0] for row in rows)
    symbols = b"".join(
        struct.pack("<IBBHQ", at[name], kind, 0, description, 0) for name, kind, description in rows
    )
    start = 32 + 128 * len(commands) + 24 + 80 + (16 if trie else 0)
    commands.append(struct.pack("<6I", 2, 24, start, len(rows), start + len(symbols), len(names)))
    commands.append(
        struct.pack("<8I48x", 0xB, 80, 0, 0, 0, len(defines), len(defines), len(rows) - len(defines))
    )
    exported = _trie(defines)
    if trie:
        commands.append(struct.pack("<4I", 0x80000033, 16, start + len(symbols) + len(names), len(exported)))
    header = struct.pack("<8I", 0xFEEDFACF, cpu, 0, 6, len(commands), start - 32, 0x80, 0)
    return header + b"".join(commands) + symbols + names + exported


def universal(*images):
    header, at = struct.pack(">II", 0xCAFEBABE, len(images)), 8 + 20 * len(images)
    for image in images:
        header += struct.pack(">5I", struct.unpack_from("<I", image, 4)[0], 0, at, len(image), 0)
        at += len(image)
    return header + b"".join(images)


def pe(defines=(), needs=None):
    needs, base, body = needs or {}, 0x1000, bytearray()

    def add(data):
        body.extend(data)
        return base + len(body) - len(data)

    add(bytes(40))
    pointers = [add(name.encode() + b"\0") for name in defines]
    struct.pack_into("<24xI4xI", body, 0, len(pointers), add(struct.pack(f"<{len(pointers)}I", *pointers)))
    exports_length, descriptors = len(body), b""
    for library, symbols in needs.items():
        entries = [add(b"\0\0" + name.encode() + b"\0") for name in symbols]
        lookup = add(struct.pack(f"<{len(entries) + 2}Q", *entries, 1 << 63 | 7, 0))  # one is by ordinal
        descriptors += struct.pack("<5I", lookup, 0, 0, add(library.encode() + b"\0"), lookup)
    imports_at = add(descriptors + bytes(20))
    optional = struct.pack(
        "<H106xI4I112x", 0x20B, 16, base, exports_length, imports_at, len(descriptors) + 20
    )
    header = (
        struct.pack("<2s58xI4sHH12xHH", b"MZ", 64, b"PE\0\0", 0x8664, 1, len(optional), 0x2022) + optional
    )
    return (header + struct.pack("<8s4I16x", b".rdata", len(body), base, len(body), 512)).ljust(
        512, b"\0"
    ) + body
