"""Defines the records that a scan of one Python file produces."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from compat.analysis.names.verdicts import ImportPath

TermKind = Literal[
    "name",  # `text` is a dotted path, with imports resolved
    "local",  # a parameter, or a variable whose value is not known; with a part if its class may be
    "string",
    "literal",  # `text` is True, False, None or a number
    "tuple",
    "attribute",  # of the first part
    "item",  # the first part at the second
    "slice",  # the first part from the second to the third
    "call",  # of the first part, with the others
    "keyword",  # an argument named `text`
    "compare",  # `text` is the operator's name in `ast`
    "not",
    "and",
    "or",
    "choice",  # the second part if the first, else the third
    "other",  # some other expression, made of its parts
    "has",  # whether `text`, written `module:attribute.attribute`, can be imported
    "declared",  # whether the subject declares the project in `text`
    "caught",  # false for a failure that one of the exceptions in `text` covers
    "explained",  # the same, where the handler raises an error of its own
    "premise",  # true unless its part is known to be false
    "probe",  # a test of the environment that is not understood, with its name in `text`
]


class Term(NamedTuple):
    """An expression, reduced to what may bear on whether code is reached."""

    kind: TermKind
    text: str = ""
    parts: tuple["Term", ...] = ()


TRUE = Term("literal", "True")
FALSE = Term("literal", "False")
NONE = Term("literal", "None")
OTHER = Term("other")

Extent = Literal[
    "imports",  # of the top-level functions and classes, only those that import, or use a name that some Python lacks
    "foreign",  # only those that lead to another distribution, with their attributes and calls
    "whole",
    "objects",  # the whole, with its attributes and calls
]
"""How much of a file is scanned."""

UseKind = Literal[
    "import",
    "escape",  # the relative import `detail` climbs above the top-level package
    "chain",  # attributes of something imported, evaluated on import
    "feature",  # `detail` in the standard library's `module`, as the table spells it
    "guess",  # the same, from a method's name alone
    "union",  # `detail` joins types with `|`
    "string-union",  # the same, where one of them is a string
    "undefined",  # an annotation names `detail`, which is not bound by then
    "default",  # the dataclass field `detail` has a default without a hash
    "attribute",  # the last `steps` of a path are read
    "starred",  # the name in `attributes` is read, which only `from module import *` can have bound
    "call",  # what a path leads to is called with `arguments`
    "class",  # the package's class at this path has base classes
    "location",  # the module's variable in `attributes` holds the path `detail`
    "read",  # the file or folder `detail`, a path in site-packages, is read
    "path",  # that path is passed on or returned
    "optional-path",  # that path is used by code that tests for files, or makes them
    "file-name",  # the package's function `module` gets the string `detail`, at the position or keyword in `attributes`
    "read-name",  # the same, where the result of the call is read as a path
    "method",  # that class defines the method `detail`
]

# The steps of a path that are no attributes.
CALL = "()"
AWAITED = "<awaited>"
"""What a call gives once it is awaited."""
INSTANCE = "<instance>"
"""An instance of the class, or of some subclass."""
SUPER = "<super>"
"""What `super()` gives in a method of the class."""


class Reference(NamedTuple):
    """An object that an expression may stand for."""

    path: ImportPath
    """Its `module` is the dotted name that an import or a definition gave, and its `attributes` are the steps."""
    guards: tuple[Term, ...] = ()
    among: int = 1
    """The number of types in the union that it comes from."""


class Keyword(NamedTuple):
    """A key of a dictionary, and the guards under which it was added."""

    name: str
    guards: tuple[Term, ...] = ()


class Arguments(NamedTuple):
    """The arguments of a call, without their values."""

    positional: int = 0
    keywords: tuple[str, ...] = ()
    more_positional: bool = False
    more_keywords: bool = False
    """Whether an unpacked dictionary may add others."""


class UseContext(NamedTuple):
    """The context of a use: the guards and the definitions around it."""

    guards: tuple[Term, ...] = ()
    """All of them hold when the code runs."""
    within: tuple[str, ...] = ()
    """The names of the enclosing classes and functions. Empty for code that runs on import."""


class Use(NamedTuple):
    """One use of an import, an attribute or a language feature that may fail somewhere."""

    kind: UseKind
    line: int
    place: UseContext
    module: str = ""
    attributes: tuple[str, ...] = ()
    detail: str = ""
    """For a chain, the part of it that an import statement gave."""
    steps: int = 0
    arguments: Arguments | None = None
    among: int = 1
    """The number of types that the receiver may have, each of which has a use of its own."""

    @property
    def need(self) -> ImportPath:
        return ImportPath(self.module, self.attributes)


@dataclass(kw_only=True)
class Scan:
    """Everything that the scanner found in one file."""

    uses: list[Use] = field(default_factory=list)
    values: dict[str, Term] = field(default_factory=dict)
    """The values of global names. `name()` holds a tuple of a function's parameters and then its result."""
    stars: list[str] = field(default_factory=list)
    mentions: dict[str, set[UseContext]] = field(default_factory=dict)
    """Where the package's own functions and classes are used, by their bare names."""
    calls: dict[str, set[UseContext]] = field(default_factory=dict)
    """Where its top level and the functions there call its own functions, which run at once."""
    probes: set[str] = field(default_factory=set)
    """The text of every `has` term."""
    defined: set[str] = field(default_factory=set)
    """The bare names of its functions, the dotted paths that it assigns to in other modules, and `.name` for
    each attribute that it assigns on any object."""
    functions: set[str] = field(default_factory=set)
    """The names of the functions at its top."""
    flags: dict[str, set[Term]] = field(default_factory=dict)
    """By bare name, the tests that decide an attribute, or the result of a function or a method."""
    may_add_own_folder: bool = False
    """Whether it changes `sys.path`, and reads its own location or adds a relative one."""
    problem: tuple[int, str] | None = None
    """The line at which it does not parse, and why."""


def flattened(term: Term) -> list[Term]:
    """List the term and all its parts."""
    terms = [term]
    for one in terms:
        terms += one.parts
    return terms


def negated(term: Term) -> Term:
    return term.parts[0] if term.kind == "not" else Term("not", parts=(term,))


def contradict(guards: tuple[Term, ...], others: tuple[Term, ...]) -> bool:
    """Whether one of the guards cannot hold together with another, or with one of the others."""
    every = [*map(_by_equality, (*guards, *others))]
    return any(
        negated(one) == other or _differ(one, other) for one in every[: len(guards)] for other in every
    )


def _by_equality(term: Term) -> Term:
    """Write `a != b` as `not a == b`."""
    if term.kind == "not":
        return negated(_by_equality(term.parts[0]))
    return negated(term._replace(text="Eq")) if term[:2] == ("compare", "NotEq") else term


def _differ(one: Term, other: Term) -> bool:
    """Whether they say that the same thing equals two different strings."""
    if (
        not one[:2] == other[:2] == ("compare", "Eq")
        or one.parts[0] != other.parts[0]
        or one.parts[0].kind == "other"
    ):
        return False
    return one.parts[1].kind == other.parts[1].kind == "string" and one != other


def simplified(guards: tuple[Term, ...]) -> Iterator[Term]:
    """Yield the guards, with `not b` in place of `not (a and b)` where `a` is one of the others."""
    for guard in guards:
        if guard.kind == "not" and guard.parts[0].kind == "and":
            rest = [part for part in guard.parts[0].parts if part not in guards]
            yield negated(conjunction(rest)) if rest else guard
        else:
            yield guard


def conjunction(terms: "tuple[Term, ...] | list[Term]") -> Term:
    return TRUE if not terms else terms[0] if len(terms) == 1 else Term("and", parts=tuple(terms))


def is_main(module: str) -> Term:
    """Return the term that tests whether the module is run as a script."""
    return Term("compare", "Eq", (Term("name", f"{module}.__name__"), Term("string", "__main__")))


def has(need: ImportPath) -> Term:
    """Return the term that tests whether the need can be imported."""
    return Term("has", f"{need.module}:{'.'.join(need.attributes)}")


def parse_import_path(text: str) -> ImportPath:
    """Parse `module:attribute.attribute`, the text of a `has` term, into a need."""
    module, _, attributes = text.partition(":")
    return ImportPath(module, tuple(filter(None, attributes.split("."))))


def failed_imports(guards: Iterable[Term]) -> Iterator[ImportPath]:
    """Yield each import whose failure is enough for one of the guards to hold."""
    for term in (guard.parts[0] for guard in guards if guard.kind == "not"):
        tried = term.parts if term.kind == "and" else [term]
        yield from (parse_import_path(one.text) for one in tried if one.kind == "has")
