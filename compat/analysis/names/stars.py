"""Works out which names a star import takes from a module."""

from compat.analysis.names import modules, statements
from compat.analysis.names.containers import as_collection, may_be
from compat.analysis.names.execution import Execution
from compat.analysis.names.lookup import NameLookup
from compat.analysis.names.values import (
    DELETED,
    AnyNameIn,
    Attribute,
    Defined,
    External,
    Module,
    Namespace,
    StarImport,
    Value,
)
from compat.analysis.names.verdicts import ABSENT, Verdict, present, unknown
from compat.analysis.stdlib import table


def exported(resolver: NameLookup, star: StarImport, name: str) -> Verdict:
    """Tell whether `from module import *` binds the name."""
    module = star.module
    if not resolver.owns(module):
        if table.is_module(module):
            return present(External(f"{module}.{name}")) if table.feature(module, name) else ABSENT
        return unknown(f"it may come from {module}, which is in another distribution")
    if star.everything:
        return resolver.lookup(module, name, on_demand=False)
    namespace = resolver.runtime(module)
    if namespace.names.get("__all__", DELETED) is DELETED:
        if modules.replacement(namespace) is not None:
            return resolver.lookup(module, name)
        found = resolver.lookup(module, name, on_demand=False)
        if not name.startswith("_") or found.state == "absent":
            return found
        # Only an `__all__` that cannot be seen would export a private name.
        hidden = resolver.release.layout.find(module).source and "" not in namespace.computed
        return ABSENT if hidden else unknown(f"{module} may export it", unlisted=found.unlisted)
    run = Execution(import_system=resolver, namespace=Namespace(module=module, package=namespace.package))
    words = as_collection(namespace.names["__all__"], run).entries
    if name in words:
        return present(Attribute(Module(module), name))
    value = namespace.names.get(name)
    if isinstance(value, Defined) and _may_export(value, run):
        return present(value)
    computed = [word for word in words if not isinstance(word, str) and may_be(word, name, run)]
    if not computed or (found := resolver.lookup(module, name)) is ABSENT:
        return ABSENT
    is_incidental = isinstance(found.value, External) and not any(isinstance(w, AnyNameIn) for w in computed)
    return unknown(f"the __all__ of {module} is computed") if is_incidental else found


def _may_export(defined: Defined, run: Execution) -> bool:
    """Whether a decorator may add the definition to `__all__`."""
    for decorator in statements.decorators(defined):
        value: Value = Module(defined.frame.namespace.module)
        for part in decorator.split("."):
            value = Attribute(value, part)
        found = run.resolve(value)
        if isinstance(found, External) and not table.is_module(found.dotted.partition(".")[0]):
            return True
        if isinstance(found, Defined) and "__all__" in found.text:
            return True
    return False
