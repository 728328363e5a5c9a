"""Declares every rule of the static check. It imports none of their code, so it is cheap to import."""

from dataclasses import dataclass

from compat.evidence.findings import Finding, Severity


@dataclass(frozen=True)
class Rule:
    """One kind of finding."""

    id: str
    """`FAMILY/name`. Waivers refer to it, so it never changes."""
    summary: str
    """What the rule finds, in one sentence."""

    @property
    def family(self) -> str:
        return self.id.partition("/")[0]

    def finding(
        self,
        *,
        severity: Severity,
        message: str,
        fix: str = "",
        symbols: tuple[str, ...] = (),
        sites: tuple[str, ...] = (),
        dependency: str | None = None,
        releases: tuple[str, ...] = (),
        pythons: tuple[str, ...] = (),
        platforms: tuple[str, ...] = (),
    ) -> Finding:
        """Make a finding of this rule."""
        return Finding(
            rule=self.id,
            severity=severity,
            message=message,
            fix=fix,
            symbols=symbols,
            sites=sites,
            dependency=dependency,
            releases=releases,
            pythons=pythons,
            platforms=platforms,
        )


RULES: list[Rule] = []
"""Every rule, in the order in which they are declared below."""


def _declare(rule_id: str, summary: str) -> Rule:
    RULES.append(rule := Rule(rule_id, summary))
    return rule


CLASSIFIER_INVALID = _declare(
    "classifier/invalid", "A classifier is not in the official list, or is deprecated."
)
CLASSIFIER_BAD_METADATA = _declare(
    "classifier/bad-metadata", "A Requires-Dist or Requires-Python field does not parse."
)
CLASSIFIER_EXCLUDED_PYTHON = _declare(
    "classifier/excluded-python", "Requires-Python excludes a Python that a classifier or a wheel tag names."
)
CLASSIFIER_NO_WHEEL = _declare("classifier/no-wheel", "A claimed Python or system has no wheel.")
CLASSIFIER_PLATFORM_GAP = _declare(
    "classifier/platform-gap", "A Python has no wheel for a platform on which other Pythons have one."
)
CLASSIFIER_ADMITTED_PYTHON = _declare(
    "classifier/admitted-python", "A Python that Requires-Python allows is not claimed and has no wheel."
)
CLASSIFIER_UNRESOLVABLE = _declare(
    "classifier/unresolvable", "No set of releases meets the requirements on a Python and system."
)
CLASSIFIER_NEEDS_BUILD = _declare(
    "classifier/needs-build", "The dependencies resolve only with an sdist, which was not read."
)
CLASSIFIER_UNLISTED_PYTHON = _declare(
    "classifier/unlisted-python", "A Python can install the package and has no classifier."
)
CLASSIFIER_UNLISTED_OS = _declare(
    "classifier/unlisted-os", "A system has wheels, and the classifiers name only other systems."
)
CLASSIFIER_FREE_THREADING = _declare(
    "classifier/free-threading", "The free-threading classifier and the wheel tags disagree."
)
CLASSIFIER_CUDA = _declare(
    "classifier/cuda", "The CUDA classifiers disagree with the wheels or with the matrix."
)
CLASSIFIER_WRONG_TAG = _declare(
    "classifier/wrong-tag", "An extension module is built for another Python than its wheel installs on."
)
CLASSIFIER_WHEELS_DIFFER = _declare(
    "classifier/wheels-differ", "Wheels of one release differ in Requires-Python or in their classifiers."
)
CLASSIFIER_UNTESTED = _declare(
    "classifier/untested", "The matrix, tox or the workflows do not test a claimed Python or system."
)
CLASSIFIER_UNCLAIMED = _declare(
    "classifier/unclaimed", "The matrix, tox or the workflows test a Python or system that is not claimed."
)
CLASSIFIER_UNQUOTED_VERSION = _declare(
    "classifier/unquoted-version", "A workflow has an unquoted version such as 3.10, which YAML reads as 3.1."
)

IMPORT_MISSING_NAME = _declare(
    "import/missing-name", "An admitted release of a dependency lacks a name that the package imports."
)
IMPORT_MISSING_MODULE = _declare(
    "import/missing-module", "An admitted release of a dependency lacks a module that the package imports."
)
IMPORT_UNLISTED_NAME = _declare(
    "import/unlisted-name", "An admitted release probably lacks an imported name that other releases declare."
)
IMPORT_NOT_READ = _declare(
    "import/not-read",
    "Imports were not looked up in some releases, since none is admitted or they have no wheel.",
)
IMPORT_SAMPLED = _declare("import/sampled", "Only the newest release of an optional dependency was read.")
IMPORT_CONTRADICTED = _declare(
    "import/contradicted", "A real install disagreed with what the check predicted about an import."
)

API_MISSING_ATTRIBUTE = _declare(
    "api/missing-attribute",
    "An admitted release lacks a module's attribute that the package reads, as a rule in a function.",
)
API_MISSING_MEMBER = _declare(
    "api/missing-member",
    "In an admitted release, a class lacks a method or an attribute that the package uses.",
)
API_UNKNOWN_KEYWORD = _declare(
    "api/unknown-keyword", "An admitted release does not accept a keyword argument that the package passes."
)
API_MISSING_ARGUMENT = _declare(
    "api/missing-argument", "An admitted release requires an argument that the package does not pass."
)
API_SURPLUS_ARGUMENT = _declare(
    "api/surplus-argument", "An admitted release takes fewer positional arguments than the package passes."
)
API_OVERRIDE = _declare(
    "api/override",
    "In an admitted release, a dependency calls a method in a way that its override does not fit.",
)
API_ABSTRACT_METHOD = _declare(
    "api/abstract-method",
    "In an admitted release, a base class has an abstract method that a subclass lacks.",
)
API_BASE_ORDER = _declare(
    "api/base-order",
    "In an admitted release, a mixin calls the next base class, and a subclass lists it last.",
)
API_NOT_READ = _declare(
    "api/not-read", "Uses were not looked up in some releases, since none is admitted or they have no wheel."
)

INDIRECT_IMPORT = _declare(
    "indirect/import", "A dependency imports a name that the newest release of one of its own lacks."
)
INDIRECT_API = _declare(
    "indirect/api", "A dependency's call or subclass does not fit the newest release of one of its own."
)
INDIRECT_NUMPY = _declare("indirect/numpy", "A dependency was built for NumPy 1, and NumPy 2 is installed.")
INDIRECT_PYTHON = _declare(
    "indirect/python",
    "Importing a dependency needs a part of the standard library that a claimed Python lacks.",
)
INDIRECT_UNDECLARED = _declare(
    "indirect/undeclared", "Importing a dependency needs a module that nothing installs."
)

ABI_MISSING_SYMBOL = _declare(
    "abi/missing-symbol", "An admitted release of a dependency lacks a symbol that a binary needs."
)
ABI_MISSING_LIBRARY = _declare(
    "abi/missing-library", "An admitted release of a dependency lacks a library that a binary links."
)
ABI_NUMPY = _declare("abi/numpy", "A binary was built for NumPy 1, and NumPy 2 is admitted.")
ABI_OUTSIDE_LIBRARY = _declare(
    "abi/outside-library",
    "A binary links a library that is not in the wheel, the base system or a direct dependency.",
)
ABI_NOT_READ = _declare(
    "abi/not-read",
    "Symbols were not looked up in some releases, since none is admitted or they have no wheel.",
)
ABI_CONTRADICTED = _declare(
    "abi/contradicted", "A real install disagreed with what the check predicted about loading a binary."
)

PLATFORM_ARCHITECTURE = _declare(
    "platform/architecture", "A binary is not built for a system and machine that its wheel's tag names."
)
PLATFORM_PYTHON_VERSION = _declare(
    "platform/python-version",
    "An extension module that the library imports is built for another Python than its tag's.",
)
PLATFORM_SYMBOL_VERSION = _declare(
    "platform/symbol-version", "A binary needs a newer glibc or libstdc++ than its manylinux tag allows."
)
PLATFORM_MACOS_VERSION = _declare(
    "platform/macos-version", "A binary is built for a newer macOS than its wheel's tag names."
)
PLATFORM_STABLE_ABI = _declare(
    "platform/stable-abi", "An extension module of an abi3 wheel goes beyond the stable ABI."
)

PYTHON_SYNTAX = _declare("python/syntax", "A claimed Python cannot parse a file.")
PYTHON_UNPARSABLE = _declare("python/unparsable", "No Python 3 can parse or decode a file.")
PYTHON_ANNOTATION = _declare(
    "python/annotation", "A claimed Python cannot evaluate an annotation or another type expression."
)
PYTHON_MODULE = _declare(
    "python/module", "A claimed Python lacks a standard module that the package imports."
)
PYTHON_NAME = _declare(
    "python/name", "A claimed Python lacks a standard name, built-in or method that the package uses."
)
PYTHON_KEYWORD = _declare(
    "python/keyword",
    "A claimed Python lacks a keyword argument that the package passes to the standard library.",
)
PYTHON_DATACLASS_DEFAULT = _declare(
    "python/dataclass-default",
    "A dataclass has a mutable dataclass as a default, which Python refuses from 3.11.",
)
PYTHON_PLATFORM = _declare(
    "python/platform", "Importing the package needs a standard module or name that one of the systems lacks."
)
PYTHON_NOT_KNOWN = _declare(
    "python/not-known", "A Python that the check does not know was treated as the nearest one that it knows."
)

CONTENTS_UNDECLARED_IMPORT = _declare(
    "contents/undeclared-import", "No declared dependency provides a module that the package imports."
)
CONTENTS_INDIRECT_IMPORT = _declare(
    "contents/indirect-import", "An imported module is provided only by a dependency of a dependency."
)
CONTENTS_MISSING_MODULE = _declare(
    "contents/missing-module", "The wheel lacks a module of its own that it imports or has a command for."
)
CONTENTS_INCOMPLETE_EXTRA = _declare(
    "contents/incomplete-extra",
    "A module that is named for an extra imports what that extra does not install.",
)
CONTENTS_ENTRY_POINT = _declare(
    "contents/entry-point", "An entry point is malformed, or names something that the wheel lacks."
)
CONTENTS_MISSING_DATA = _declare(
    "contents/missing-data", "The code looks for a file beside itself that the wheel lacks."
)
CONTENTS_MISSING_PACKAGE = _declare(
    "contents/missing-package", "The wheel is empty, or lacks the package that its source has."
)
CONTENTS_LEFT_OUT = _declare(
    "contents/left-out", "A package has modules or data in the source that it lacks in the wheel."
)
CONTENTS_RECORD = _declare("contents/record", "RECORD is missing, or disagrees with the files in the wheel.")
CONTENTS_RECORD_UNHASHED = _declare(
    "contents/record-unhashed", "Some files of a remote wheel were compared with RECORD by size alone."
)
CONTENTS_STRAY = _declare(
    "contents/stray", "The wheel installs tests, docs or the like at the top of site-packages."
)
