"""Guesses what an undecided part of a guard tests, from its words and from where it comes from."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

from compat.analysis.usage import data_tests, guard_kinds
from compat.analysis.usage.guard_kinds import GuardKind
from compat.analysis.usage.guard_values import GuardValue, undecided_kinds
from compat.analysis.usage.program import Program
from compat.analysis.usage.records import NONE, Term


@dataclass
class Guesses:
    """The guesses for one program."""

    program: Program
    evaluate: Callable[[Term], GuardValue]
    _: KW_ONLY
    is_about_a_release: bool

    def of_member(self, member: Term) -> GuardKind:
        """Tell what an attribute or a method tests. Flags go by name, so any but those of `self` must read like one."""
        is_flag = data_tests.is_receiver(member.parts[0]) or guard_kinds.guess([member.text])
        return self._of_flag(member.text) if is_flag else guard_kinds.ORDINARY

    def _of_flag(self, name: str) -> GuardKind:
        found = map(self.evaluate, filter(self._may_test, self.program.flags.get(name, ())))
        return undecided_kinds(*(guard_kinds.ALL if isinstance(one, int | float) else one for one in found))

    def _may_test(self, value: Term) -> bool:
        callees = data_tests.plain_callees(value)
        tests = (test for callee in callees for test in self.program.flags.get(callee, ()))
        return any(map(data_tests.reads_like_a_test, (value, *tests)))

    def of_name(self, dotted: str) -> GuardKind:
        """Guess what a global name tests. A member of the package's classes and objects is data, or a flag."""
        owner, _, name = dotted.rpartition(".")
        if not self.program.owns(dotted.partition(".")[0]):
            return self._of_foreign(guard_kinds.guess(dotted.split(".")[-2:]) or _kind_of_constant(name))
        if owner and not self.program.layout.find(owner).exists:
            return guard_kinds.of_data([name]) | self._of_flag(name)
        return guard_kinds.guess([name]) or _kind_of_constant(name)

    def is_idle(self, check: Term) -> bool:
        """Whether it is a function of the package, or a call of one, that is only named like a check."""
        callee, *arguments = check.parts if check.kind == "call" else (check,)
        name = callee.text.rpartition(".")[2]
        is_own = callee.kind == "attribute" or self.program.owns(callee.text.partition(".")[0])
        is_plain = (
            is_own
            and name in self.program.defined
            and not any(map(self._may_test, self.program.flags.get(name, ())))
        )
        return is_plain and all(
            data_tests.is_data(one) and not guard_kinds.of_data([one.text]) for one in arguments
        )

    def _of_foreign(self, guessed: GuardKind) -> GuardKind:
        """Allow for a dependency's own switches and its tests of a device, which say nothing of its release."""
        return guessed & ~GuardKind.PRESENCE if self.is_about_a_release else guessed

    def of_callee(self, callee: Term, arguments: list[Term]) -> GuardKind:
        """Guess from the function what a call tests."""
        name = callee.text.rpartition(".")[2]
        if callee.kind != "name" or callee.text == "os.path.exists":
            member = self.of_member(callee) if callee.kind == "attribute" else guard_kinds.ORDINARY
            return member | guard_kinds.of_data([name])
        if (name, len(arguments)) == ("hasattr", 2) or _is_optional_method(name, arguments):
            may_lack = data_tests.may_lack(arguments[0], arguments[1].text, self.program.defined)
            return GuardKind.VERSION if may_lack else guard_kinds.ORDINARY
        if self.program.owns(callee.text.partition(".")[0]):
            guess = guard_kinds.of_data if data_tests.takes_data(arguments) else guard_kinds.guess
            return guess([name]) | self._of_flag(name)
        is_unnamed = not arguments or data_tests.takes_data(arguments)
        if is_unnamed and self.program.is_foreign(callee.text):
            return self._of_foreign(guard_kinds.guess([name]))
        return guard_kinds.guess([name])


def implied_kinds(term: Term) -> GuardKind:
    """Guess from its parts what kind of test an undecided term is."""
    if term.kind in ("and", "or", "choice"):
        return guard_kinds.ORDINARY
    if term.kind == "not":  # a fallback for a failed import is written for some other version
        tried = term.parts[0].parts if term.parts[0].kind == "and" else term.parts
        return (
            GuardKind.PYTHON | GuardKind.VERSION
            if any(part.kind == "has" for part in tried)
            else guard_kinds.ORDINARY
        )
    names = [part.text for part in term.parts if part.kind == "name"]
    python = (
        GuardKind.PYTHON
        if any(name.startswith(("sys.version", "sys.hexversion")) for name in names)
        else guard_kinds.ORDINARY
    )
    return python | GuardKind.SYSTEM if "sys.platform" in names else python


def _is_optional_method(callee: str, arguments: list[Term]) -> bool:
    """Whether a call is like `getattr(a, "b", None)`, for an object other than `self`, whose attributes are data."""
    return callee == "getattr" and arguments[2:] == [NONE] and not data_tests.is_receiver(arguments[0])


def _kind_of_constant(name: str) -> GuardKind:
    """Guess from its name what an unknown constant tests: `USE_X` may say whether X is installed."""
    return (
        GuardKind.PRESENCE
        if name.isupper() and name.lstrip("_").startswith(("IS_", "USE_", "WITH_"))
        else guard_kinds.ORDINARY
    )
