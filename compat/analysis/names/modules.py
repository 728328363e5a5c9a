"""Works out a module's namespace from its top-level statements."""

import ast
import re
from collections.abc import Sequence

from compat.analysis.names.execution import Execution, ImportSystem, Raised, StepLimitExceeded
from compat.analysis.names.statements import execute
from compat.analysis.names.values import (
    FILE,
    MUTATION,
    UNKNOWN,
    Collection,
    Defined,
    Frame,
    Module,
    Namespace,
    Opaque,
    Value,
)
from compat.analysis.source.outline import Definition

_IMPLICIT = ("__doc__", "__spec__", "__loader__", "__builtins__", "__cached__", "__dict__", "__class__")
_WRITES = re.compile(
    rf"(?:globals\(\)|sys\.modules\[__name__\]\.__dict__){MUTATION}|setattr\(\s*sys\.modules\[|exec\(.*globals\(\)"
)
_HOOKS = re.compile(r"meta_path\.(?:append|insert)\(")


def fill(namespace: Namespace, body: Sequence[ast.stmt], importer: ImportSystem) -> None:
    """Fill the namespace by following the module's statements, as an import would run them."""
    search_path = Collection.of([UNKNOWN])
    start: dict[str, Value] = {
        "__name__": namespace.module,
        "__package__": namespace.package,
        "__file__": FILE,
    }
    if namespace.package == namespace.module:
        start["__path__"] = search_path
    namespace.names |= dict.fromkeys((*_IMPLICIT, *namespace.function_globals), UNKNOWN) | start
    namespace.definitions = [statement for statement in body if isinstance(statement, Definition)]
    frame = Frame(namespace=namespace, variables=namespace.names)
    run = Execution(import_system=importer, namespace=namespace)
    for statement in body:
        try:
            execute([statement], frame, run)
        except Raised:
            namespace.raises |= isinstance(statement, ast.Raise | ast.If)
        except (StepLimitExceeded, RecursionError):
            namespace.bind(UNKNOWN)
            namespace.hooked_prefixes.add(namespace.module + ".")
    if namespace.names.get("__path__", search_path) is not search_path or search_path.order is None:
        namespace.hooked_prefixes.add(namespace.module + ".")
    _allow_for_unfollowed_code(namespace)
    namespace.finished = True


def _allow_for_unfollowed_code(namespace: Namespace) -> None:
    """Allow for functions that write to the module, since they may be called from anywhere."""
    if isinstance(getter := namespace.names.get("__getattr__"), Defined):
        namespace.followed.add(id(getter.definition))
    texts = (
        text for word in ("globals()", "sys.modules[") for text in namespace.unfollowed_definitions(word)
    )
    if any(map(_WRITES.search, texts)):
        namespace.bind(UNKNOWN)
    own = rf"setattr\(\s*(?:\w+\.)*{re.escape(namespace.module.rpartition('.')[2])},"
    if any(
        re.search(own, text) for text in namespace.unfollowed_definitions("setattr(") if "import " in text
    ):
        namespace.bind(UNKNOWN)
    if any(map(_HOOKS.search, namespace.unfollowed_definitions("meta_path"))):
        namespace.hooked_prefixes.add(namespace.module + ".")


def replacement(namespace: Namespace) -> Value:
    """Return the object that the module puts in its own place in `sys.modules`, or None."""
    found = namespace.registered.get(namespace.module)
    return None if found == Module(namespace.module) else found or None


def arguments_of(instance: Value) -> tuple[Value, ...]:
    """Return the arguments of the call that made the object."""
    return instance.parts[1:] if isinstance(instance, Opaque) else ()
