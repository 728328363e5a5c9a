"""Parses matrix.yaml's text as plain data in which every scalar is a string, with the line of each part."""

import codecs
import re
from dataclasses import dataclass, field

import yaml

LARGEST_FILE = 256 * 1024
DEEPEST_NESTING = 20
MOST_VALUES = 50_000

Location = tuple[str | int, ...]
Data = str | list["Data"] | dict[str, "Data"] | None

_QUOTE_IT = "Put the value in quotes, as in '>=2,<3'."
_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@dataclass(frozen=True, order=True)
class Problem:
    line: int
    text: str


class _FatalProblem(Exception):
    """Stops the parsing, because reading on would cost too much or give nothing of use."""

    def __init__(self, line: int, text: str) -> None:
        self.problem = Problem(line, text)


@dataclass
class Document:
    """The parsed data, the line of each part of it, and the problems found in the YAML."""

    data: Data = None
    lines: dict[Location, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    _values: int = 0

    @classmethod
    def read(cls, content: bytes) -> "Document":
        """Parse the file's bytes. What is wrong goes into `problems`, and is not raised."""
        document = cls()
        try:
            if len(content) > LARGEST_FILE:
                raise _FatalProblem(1, f"The file is larger than {LARGEST_FILE // 1024} KB, the limit.")
            if node := document._compose(document._repair_lines(_decode(content))):
                document.data = document._convert(node, ())
            if document.data is None and not document.problems:
                raise _FatalProblem(1, "The file is empty. It needs at least a line such as 'subject: .'.")
        except _FatalProblem as fatal:
            document.problems.append(fatal.problem)
        return document

    def _repair_lines(self, text: str) -> list[str]:
        """Report what is wrong with single lines, and repair it so that the rest can be checked too."""
        lines = re.split(r"\r\n|\r|\n", text.replace("\xa0", " ").rstrip("\x1a\0"))
        for number, line in enumerate(lines):
            code = re.sub(r"""(?<!\w)('[^']*'|"[^"]*")|(^|\s)#.*""", "", line).rstrip()
            if "\t" in code:
                self.problems.append(Problem(number + 1, "YAML does not allow this tab. Use spaces."))
            if re.search("(^|[ \\[,])[\u2018\u201c]", code) and not re.match(r"[ -]*reason:", code):
                self.problems.append(
                    Problem(number + 1, "YAML does not know curly quotes. Use straight ones.")
                )
            if "\t" in code or not code:
                line = line.expandtabs(2)
            lines[number] = re.sub(r"\t+(?=#|$)", " ", line)
        return lines

    def _compose(self, lines: list[str]) -> yaml.Node | None:
        for _ in range(20):
            text = "\n".join(lines)
            try:
                _check_nesting(text)
                node: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
                return node
            except yaml.MarkedYAMLError as error:
                mark = error.problem_mark or error.context_mark
                number = min(mark.line, len(lines) - 1) if mark else 0
                quoted = re.sub(r"(?<=[:,\[-] )[>!][^\s\]}]*|(?<=\[)[>!][^\s\]}]*", r"'\g<0>'", lines[number])
                if quoted == lines[number]:
                    raise _FatalProblem(number + 1, _explain(error)) from None
                self.problems.append(Problem(number + 1, f"YAML takes '>' and '!' for syntax. {_QUOTE_IT}"))
                lines[number] = quoted
            except yaml.reader.ReaderError as error:
                line = text.count("\n", 0, error.position) + 1
                raise _FatalProblem(line, "This line holds a control character. Remove it.") from None
        return None

    def _convert(self, node: yaml.Node, at: Location) -> Data:
        line = node.start_mark.line + 1
        self.lines.setdefault(at, line)
        self._values += 1
        if self._values > MOST_VALUES or len(at) > DEEPEST_NESTING:
            limits = f"{MOST_VALUES:,} values or {DEEPEST_NESTING} levels"
            raise _FatalProblem(
                line, f"With its aliases the file has over {limits}, the limit. Use fewer aliases."
            )
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, at)
        if isinstance(node, yaml.SequenceNode):
            self._check_commas(node)
            return [self._convert(item, (*at, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        if node.tag.startswith("!") or (node.style == ">" and not node.value.strip()):
            self.problems.append(Problem(line, f"YAML takes '>' and '!' for syntax. {_QUOTE_IT}"))
            return "0"  # a stand-in that draws no second complaint
        return None if not node.style and node.value in ("", "~", "null") else str(node.value).strip("\n")

    def _mapping(self, node: yaml.MappingNode, at: Location) -> Data:
        own: dict[str, Data] = {}
        merged: dict[str, Data] = {}
        for key_node, value in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str):
                self.problems.append(Problem(line, "A key must be a name, not a list or a mapping."))
            elif key == "<<":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if isinstance(inherited := self._convert(source, (*at, key)), dict):
                        merged = inherited | merged
                    else:
                        self.problems.append(Problem(line, "'<<' takes an alias of a mapping."))
            elif key in own:
                first = self.lines[*at, key]
                self.problems.append(Problem(line, f"'{key}' is already on line {first}. Merge the two."))
            elif ":" in key and not key_node.style:
                self.problems.append(Problem(line, f"Put a space after the colon in '{key}'."))
            else:
                self.lines[*at, key] = line
                own[key] = self._convert(value, (*at, key))
        return merged | own

    def _check_commas(self, node: yaml.SequenceNode) -> None:
        for left, right in zip(node.value, node.value[1:], strict=False):
            plain = all(isinstance(item, yaml.ScalarNode) and not item.style for item in (left, right))
            if plain and right.start_mark.index - left.end_mark.index == 1 and re.match("[<=~]", right.value):
                whole = f"{left.value},{right.value}"
                text = f"YAML reads {whole} as two items. Write '{whole}', in quotes."
                self.problems.append(Problem(left.start_mark.line + 1, text))


def _decode(content: bytes) -> str:
    encoding = next((name for mark, name in _ENCODINGS if content.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in content[:2]:
        encoding = "utf-16-be" if content[0] == 0 else "utf-16-le"
    try:
        return content.decode(encoding)
    except UnicodeError:
        return content.decode("cp1252", errors="replace")  # what older Windows editors save


def _check_nesting(text: str) -> None:
    """Refuse YAML that nests too deeply. Composing recurses, so this reads the flat stream of events."""
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST_NESTING:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise _FatalProblem(line, f"The file nests deeper than {DEEPEST_NESTING} levels, the limit.")


def _explain(error: yaml.MarkedYAMLError) -> str:
    begun = error.context_mark and f" ({error.context} from line {error.context_mark.line + 1})"
    fix = "Check the indentation and the brackets, and quote values that hold ':', '*', '#' or '@'."
    return f"This is not valid YAML: {error.problem}{begun or ''}. {fix}"
