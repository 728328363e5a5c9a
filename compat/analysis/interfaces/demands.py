"""Follows the subject's uses through its own classes and functions, up to where they enter a dependency."""

import ast
import contextlib
import re
import weakref
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import TypeAdapter

from compat.analysis.code_version import code_hash
from compat.analysis.interfaces import subclassing
from compat.analysis.interfaces.callees import Callee, callee_of
from compat.analysis.interfaces.descriptions import Question
from compat.analysis.interfaces.model import Class, Function, Instance, Object, Outside, Super
from compat.analysis.interfaces.objects import Objects
from compat.analysis.interfaces.signatures import Signature
from compat.analysis.names.reader import Reader
from compat.analysis.names.release import Release
from compat.analysis.names.resolver import Resolver
from compat.analysis.names.verdicts import ImportPath
from compat.analysis.stdlib import table
from compat.analysis.usage.program import Program, SourceFile
from compat.analysis.usage.records import INSTANCE, Arguments, Use, UseContext
from compat.cache import entries
from compat.index.archive import Wheel
from compat.index.tasks import WheelTasks
from compat.model.targets import Platform, Python, Target
from compat.util.files import digest
from compat.util.threads import Memo, stop_if_cancelled


class Subclass(NamedTuple):
    """What a class of the subject brings to a base class of a dependency."""

    name: str
    defines: frozenset[str] = frozenset()
    """The members of the class and of its bases in the subject."""
    signature: Signature | None = None
    """That of the method in question."""
    replaces: frozenset[str] = frozenset()
    """The methods that it overrides without calling them on `super()`."""
    earlier: tuple[ImportPath, ...] = ()
    """The bases from dependencies that come before this one."""


class Demand(NamedTuple):
    """Something that the subject needs of a dependency."""

    question: Question
    steps: int = 0
    """How many of the last steps are read here. Those before them are another use's."""
    arguments: Arguments | None = None
    subclass: Subclass | None = None
    is_starred: bool = False
    """Whether the name is only presumed to come from the module, so that its absence proves nothing."""


Sites = list[tuple[SourceFile, Use]]

_STORED = TypeAdapter(list[list[Demand]])
"""The demands of each distinct use."""


_found: weakref.WeakKeyDictionary[Program, Memo[dict[Demand, Sites]]] = weakref.WeakKeyDictionary()


def demands_of(tasks: WheelTasks, program: Program, platform: Platform) -> dict[Demand, Sites]:
    """Find what the library's code needs of other distributions, and where. The result is shared.

    The library's own names are followed as the newest Python would bind them, so that all Pythons share the work.
    """
    return _found.setdefault(program, Memo()).get(platform.system, lambda: _find(tasks, program, platform))


def _find(tasks: WheelTasks, program: Program, platform: Platform) -> dict[Demand, Sites]:
    alike: defaultdict[tuple[object, ...], Sites] = defaultdict(list)
    followed = _followed_files(program)
    for pair in program.uses("attribute", "starred", "call", "class", "method"):
        file, use = pair
        if file in followed:
            alike[use.kind, use.module, use.attributes, use.detail, use.steps, use.arguments].append(pair)
    if not alike:
        return {}
    code = sorted(
        program.wheel.identity(name) for name in program.wheel.names if name.endswith((".py", ".pyi"))
    )
    classes = [use.module for _, use in program.uses("class")]
    key = digest(code_hash("names", "interfaces", "usage"), code, list(alike), classes, platform.system)
    if stored := entries.load_bytes("interfaces", key):
        each = _STORED.validate_json(stored)
    else:
        uses = [sites[0][1]._replace(place=UseContext()) for sites in alike.values()]
        each = tasks.run(
            _demands, program.wheel, Target(Python(max(table.minors())), platform), classes, uses
        )
        entries.save_bytes("interfaces", key, _STORED.dump_json(each))
    found: dict[Demand, Sites] = defaultdict(list)
    for sites, demands in zip(alike.values(), each, strict=True):
        for demand in demands:
            found[demand] += sites
    return dict(found)


def _followed_files(program: Program) -> set[SourceFile]:
    """Choose the library's files. Of a dependency, only those that import a name of another distribution."""
    files = (
        {
            file
            for file, use in program.uses("import")
            if program.is_foreign(use.module) or program.reexports_foreign(use)
        }
        if program.is_dependency
        else program.files.values()
    )
    return {file for file in files if not program.is_auxiliary(file.module)}


def _demands(wheel: Wheel, target: Target, classes: list[str], uses: list[Use]) -> list[list[Demand]]:
    """List the demands of each use. `classes` are the wheel's classes that have bases."""
    found: list[list[Demand]] = [[] for _ in uses]
    with contextlib.closing(Reader(wheel)) as reader:
        finder = _DemandFinder(reader.resolver(target), classes, uses)
        for use, demands in zip(uses, found, strict=True):
            stop_if_cancelled()
            with contextlib.suppress(RecursionError):
                demands += [one for one in finder.of(use) if _is_third_party(one.question.path)]
    return found


def _is_third_party(path: ImportPath) -> bool:
    return not table.is_module(path.module.partition(".")[0])


def _by_word(release: Release, classes: list[str], words: set[str]) -> dict[str, list[list[str]]]:
    """For each of the words, list the classes of each file that has it."""
    by_file: defaultdict[str, list[str]] = defaultdict(list)
    for name in classes:
        by_file[release.layout.find(name.rpartition(".")[0]).source or ""].append(name)
    release.fetch(by_file)
    found = defaultdict(list)
    for member, names in by_file.items():
        for word in words.intersection(re.findall(r"\w+", release.content(member).decode(errors="replace"))):
            found[word].append(names)
    return found


class _DemandFinder:
    """Turns uses into demands."""

    def __init__(self, resolver: Resolver, classes: list[str], uses: list[Use]) -> None:
        self._layout = resolver.release.layout
        self._objects = Objects(resolver, follows_out=True)
        words = {word for use in uses for word in (use.module.rpartition(".")[2], *use.attributes)}
        self._classes = _by_word(resolver.release, classes, words)
        self._replaced: dict[Class, frozenset[str]] = {}
        self._defining: dict[str, list[Class]] = {}

    def _classes_near(self, word: str) -> Iterator[Class]:
        """Yield the classes of the files that have the word. To read them all takes seconds in a large wheel."""
        found = (self._objects.start(name) for names in self._classes.get(word, ()) for name in names)
        return (one for one in found if isinstance(one, Class))

    def of(self, use: Use) -> Iterator[Demand]:
        if use.kind == "starred":
            yield Demand(Question("attribute", use.need), steps=1, is_starred=True)
            return
        is_own = self._layout.contains(use.module)
        found: Object = self._objects.start(use.module) if is_own else Outside(ImportPath(use.module))
        steps = use.steps
        for at, step in enumerate(use.attributes):
            owner, found = found, self._objects.step(found, step)
            if (
                isinstance(owner, Instance)
                and isinstance(found, Outside)
                and self._is_replaced(owner, step, found)
            ):
                return
            if isinstance(found, Outside) and not isinstance(owner, Outside):
                is_inherited = found.path.attributes[-1:] == (step,) and not self._may_supply(
                    owner, found, step
                )
                steps = min(steps, len(use.attributes) - at - (0 if is_inherited else 1))
        if use.kind == "attribute" and isinstance(found, Outside) and steps:
            yield Demand(Question("attribute", found.path), steps)
        elif use.arguments:
            yield from self._call(found, use.arguments)
        elif isinstance(found, Class) and use.kind == "method":
            yield from self._override(found, use.detail)
        elif isinstance(found, Class) and use.kind == "class":
            yield from self._subclass(found)

    def _is_replaced(self, owner: Instance, name: str, value: Outside) -> bool:
        """Whether a subclass gives another object to an attribute that holds one of a dependency."""
        if owner.is_exact or value.path.attributes[-1:] in ((name,), (INSTANCE,)):  # inherited, or declared
            return False
        near = self._classes_near(name)
        setting = (one for one in near if name in one.syntax.instance_names or name in one.syntax.members)
        derived = (one for one in setting if owner.cls in self._objects.order(one)[1:])
        return any(self._objects.step(Instance(one), name) != value for one in derived)

    def _may_supply(self, owner: Object, member: Outside, name: str) -> bool:
        """Whether another base, or a subclass, may have the member that a class inherits from a dependency.

        An override that passes its call on to `super()` counts as unused unless its own class calls it.
        """
        cls = owner.cls if isinstance(owner, Instance | Super) else owner
        if member.is_partial or not isinstance(cls, Class):
            return member.is_partial
        if name not in self._defining:
            self._defining[name] = [one for one in self._classes_near(name) if name in one.syntax.members]
        if isinstance(owner, Super) and name in cls.syntax.members and not cls.syntax.calls("self", name):
            return True
        is_mixed_in = any(not self._outside_bases(one) for one in self._defining[name])
        return is_mixed_in or any(cls in self._objects.order(one)[1:] for one in self._defining[name])

    def _call(self, target: Object, arguments: Arguments) -> Iterator[Demand]:
        callee = (
            callee_of(self._objects, target)
            if arguments.keywords or not isinstance(target, Function)
            else None
        )
        if isinstance(callee, Outside):
            if callee.is_partial:  # what comes after this base may take the rest
                arguments = arguments._replace(more_keywords=True)
            yield Demand(Question("call", callee.path), arguments=arguments)
        elif isinstance(callee, Callee) and callee.forwards_to and callee.wrapping.is_transparent:
            passed = tuple(name for name in arguments.keywords if name not in callee.signatures[0].keywords)
            question = Question("call", callee.forwards_to.path)
            yield from [Demand(question, arguments=Arguments(0, passed, True, True))] if passed else ()

    def _outside_bases(self, cls: Class) -> list[Outside]:
        return [
            one for one in self._objects.order(cls) if isinstance(one, Outside) and _is_third_party(one.path)
        ]

    def _override(self, cls: Class, name: str) -> Iterator[Demand]:
        bases = self._outside_bases(cls)
        method = self._objects.step(Instance(cls), name) if bases and not name.endswith("__") else None
        callee = callee_of(self._objects, method) if isinstance(method, Function) else None
        if isinstance(callee, Callee) and callee.wrapping.is_transparent:
            if cls not in self._replaced:
                self._replaced[cls] = frozenset(
                    one for one in self._members(cls) if not subclassing.is_reached(self._objects, cls, one)
                )
            subclass = Subclass(cls.name, signature=callee.signatures[0], replaces=self._replaced[cls])
            for base in bases:
                yield Demand(Question("hooks", base.then(name).path), subclass=subclass)

    def _subclass(self, cls: Class) -> Iterator[Demand]:
        order, bases = self._objects.order(cls), self._outside_bases(cls)
        classes = [one for one in order if isinstance(one, Class)]
        if not bases or len(classes) + len(bases) < len(order):
            return
        if len(bases) > 1 and order[-1] == bases[-1] and bases[-1] in self._direct_bases(cls):
            earlier = tuple(one.path for one in bases[:-1])
            yield Demand(Question("contract", bases[-1].path), subclass=Subclass(cls.name, earlier=earlier))
        statements = (node for found in cls.syntax.members.values() for node in found)
        if len(bases) > 1 or cls.syntax.node.decorator_list or any(map(subclassing.is_abstract, statements)):
            return
        if not any(cls in self._objects.order(one)[1:] for one in self._classes_near(cls.name)):
            yield Demand(Question("contract", bases[0].path), subclass=Subclass(cls.name, self._members(cls)))

    def _direct_bases(self, cls: Class) -> list[Object]:
        nodes = (node.value if isinstance(node, ast.Subscript) else node for node in cls.syntax.node.bases)
        return [self._objects.evaluate(node, cls.namespace) for node in nodes]

    def _members(self, cls: Class) -> frozenset[str]:
        classes = (one for one in self._objects.order(cls) if isinstance(one, Class))
        return frozenset(name for one in classes for name in one.syntax.members)
