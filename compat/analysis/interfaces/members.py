"""Looks up a path that may go on from a module's name to the members of a class."""

from compat.analysis.interfaces.descriptions import Question, describe
from compat.analysis.names.answers import look_up_names
from compat.analysis.names.reader import Reader
from compat.analysis.names.verdicts import Answer, ImportPath
from compat.model.targets import Target


def look_up_path(reader: Reader, target: Target, path: ImportPath) -> Answer:
    """Tell whether the wheel has every step of the path."""
    answer = look_up_names(reader, [target], [path])[target][path]
    if answer.state != "present" or len(path.attributes) < 2:
        return answer
    (found,) = describe(reader, target, [Question("attribute", path)]).values()
    if found.state == "present":
        return answer
    if found.state == "absent" and found.is_proved:
        return Answer("absent", found.symbol)
    return Answer("unknown", str(path), found.reason or "the members of its owner are not all known")
