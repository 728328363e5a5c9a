"""Rewrites the syntax of Python 3.12 to 3.15 so that 3.11 parses it.

The result binds and imports the same names on the same lines. It is for reading, and would not run the same.
"""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""(?P<blank>[ \t\f]+|\#[^\n]*|\\\n)|(?P<prefix>[A-Za-z]{0,2})(?P<quote>'''|\"\"\"|'|")|\w+|.""", re.S
)
_IN_STRING = re.compile(r"""[\\{'"]""")
_NOTABLE = {"type", "def", "class", "lazy", "except", "(", "[", "{"}
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_PREFIXES = {"", "r", "u", "b", "br", "rb", "f", "fr", "rf", "t", "tr", "rt"}


def lower(text: str) -> str:
    """Return the source with newer syntax replaced by forms that Python 3.11 accepts."""
    tokens = list(_tokens(text))
    code = [at for at, token in enumerate(tokens) if token == "\n" or token[0] not in " \t\f#\\"]
    words = [tokens[at] for at in code] + ["\n"] * 3

    def blank(first: int, last: int) -> None:
        lines = "".join(tokens[code[first] : code[last] + 1]).count("\n")
        tokens[code[first] : code[last] + 1] = [""] * (code[last] - code[first]) + [" \\\n" * lines]

    for at, word in [pair for pair in enumerate(words) if pair[1] in _NOTABLE]:
        starts = words[at - 1] in ("\n", ";", ":")
        alias = word == "type" and starts and words[at + 1].isidentifier() and words[at + 2] in ("=", "[")
        if alias or word in ("def", "class"):
            after = _past_brackets(words, at + 2) if words[at + 2] == "[" else at + 2
            if at + 2 < after <= len(code):
                blank(at + 2, after - 1)
            if alias and words[after] == "=":
                tokens[code[at]], tokens[code[at + 1]] = words[at + 1], ""
                tokens[code[after]] = "= lambda:"  # the value is evaluated later, if at all
        elif word == "lazy" and starts and words[at + 1] in ("import", "from"):
            tokens[code[at]], tokens[code[at + 1]] = words[at + 1], ""
        elif word == "except":
            first = at + 2 if words[at + 1] == "*" else at + 1
            end = _find(words, first, (":", "\n"))
            if _find(words, first, (",", ":", "\n")) < end < len(code):
                tokens[code[first]], tokens[code[end]] = " (" + tokens[code[first]], "):"
        elif _DEPTH.get(word) == 1:
            first = next(i for i in range(at + 1, len(words) + 1) if words[i : i + 1] != ["\n"])
            if words[first : first + 1] == ["*"] and words[_find(words, first, ("for", ","))] == "for":
                tokens[code[first]] = ""
                if words[first + 1] == "*":
                    tokens[code[first + 1]] = ""
    return "".join(tokens)


def _find(words: list[str], start: int, wanted: tuple[str, ...]) -> int:
    """Find the first wanted word outside brackets, or else the enclosing closing bracket, or else the end."""
    depth = 0
    for at in range(start, len(words)):
        if depth == 0 and words[at] in wanted:
            return at
        depth += _DEPTH.get(words[at], 0)
        if depth < 0:
            return at
    return len(words) - 1


def _past_brackets(words: list[str], opening: int) -> int:
    return min(_find(words, opening + 1, ()) + 1, len(words) - 1)


def _tokens(text: str) -> Iterator[str]:
    """Split into words, single characters, blanks and strings. An f-string or t-string loses its content."""
    at = 0
    while match := _TOKEN.match(text, at):
        if match.lastgroup != "quote":
            at = match.end()
            yield match[0]
            continue
        at = _token_end(text, match)
        token = text[match.start() : at]
        yield 'f"""{0}' + "\n" * token.count("\n") + '"""' if _is_formatted(match) else token


def _is_formatted(match: re.Match[str]) -> bool:
    prefix = (match["prefix"] or "").lower()
    return prefix in _PREFIXES and ("f" in prefix or "t" in prefix)


def _token_end(text: str, match: re.Match[str]) -> int:
    at, quote, formatted = match.end(), match["quote"], _is_formatted(match)
    if not quote:
        return at
    while at < len(text) and not text.startswith(quote, at):
        if text[at] == "\\":
            at += 1 if formatted and text.startswith("{", at + 1) else 2
        elif formatted and text[at] == "{":
            at = at + 2 if text.startswith("{{", at) else _field_end(text, at + 1)
        else:
            at = special.start() if (special := _IN_STRING.search(text, at + 1)) else len(text)
    return at + len(quote)


def _field_end(text: str, at: int) -> int:
    """Return the offset after the brace that closes a replacement field."""
    depth = 0
    while match := _TOKEN.match(text, at):
        at = _token_end(text, match)
        if depth == 0 and match[0] == "}":
            return at
        if depth == 0 and match[0] == ":":
            while at < len(text) and text[at] != "}":
                at = _field_end(text, at + 1) if text[at] == "{" else at + 1
            return at + 1
        depth += _DEPTH.get(match[0], 0)
    return at
