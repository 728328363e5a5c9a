"""Works out a module's namespace from its top-level statements."""

import ast
import re
from collections.abc import Sequence

from compat.analysis.names.namespace import ADDS, Execution, Exhausted, Frame, Namespace, Raised, World
from compat.analysis.names.statements import execute
from compat.analysis.names.values import FILE, UNKNOWN, Collection, Defined, Module, Opaque, Value
from compat.analysis.source.outline import Definition

_IMPLICIT = ("__doc__", "__spec__", "__loader__", "__builtins__", "__cached__", "__dict__", "__class__")
_WRITES = re.compile(
    rf"(?:globals\(\)|sys\.modules\[__name__\]\.__dict__){ADDS}|setattr\(\s*sys\.modules\[|exec\(.*globals\(\)"
)
_HOOKS = re.compile(r"meta_path\.(?:append|insert)\(")


def fill(namespace: Namespace, body: Sequence[ast.stmt], world: World) -> None:
    """Follow the statements as an import would run them."""
    search_path = Collection.of([UNKNOWN])
    start: dict[str, Value] = {
        "__name__": namespace.module,
        "__package__": namespace.package,
        "__file__": FILE,
    }
    if namespace.package == namespace.module:
        start["__path__"] = search_path
    namespace.names |= dict.fromkeys((*_IMPLICIT, *namespace.volatile), UNKNOWN) | start
    namespace.definitions = [statement for statement in body if isinstance(statement, Definition)]
    frame = Frame(namespace=namespace, variables=namespace.names)
    run = Execution(world=world, namespace=namespace)
    for statement in body:
        try:
            execute([statement], frame, run)
        except Raised:
            namespace.raises |= isinstance(statement, ast.Raise | ast.If)
        except (Exhausted, RecursionError):
            namespace.bind(UNKNOWN)
            namespace.hooked.add(namespace.module + ".")
    if namespace.names.get("__path__", search_path) is not search_path or search_path.order is None:
        namespace.hooked.add(namespace.module + ".")
    _allow_for_unread_code(namespace)
    namespace.finished = True


def _allow_for_unread_code(namespace: Namespace) -> None:
    """A function that writes to the module may be called from anywhere."""
    if isinstance(getter := namespace.names.get("__getattr__"), Defined):
        namespace.followed.add(id(getter.definition))
    texts = (text for word in ("globals()", "sys.modules[") for text in namespace.unread(word))
    if any(map(_WRITES.search, texts)):
        namespace.bind(UNKNOWN)
    own = rf"setattr\(\s*(?:\w+\.)*{re.escape(namespace.module.rpartition('.')[2])},"
    if any(re.search(own, text) for text in namespace.unread("setattr(") if "import " in text):
        namespace.bind(UNKNOWN)
    if any(map(_HOOKS.search, namespace.unread("meta_path"))):
        namespace.hooked.add(namespace.module + ".")


def replacement(namespace: Namespace) -> Value:
    """What the module puts in its own place in `sys.modules`, or None."""
    found = namespace.registered.get(namespace.module)
    return None if found == Module(namespace.module) else found or None


def arguments_of(instance: Value) -> tuple[Value, ...]:
    return instance.parts[1:] if isinstance(instance, Opaque) else ()
