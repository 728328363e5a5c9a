"""Fills the Jinja templates in `page/`, for the pages of a run and of a benchmark comparison."""

from pathlib import Path

from markupsafe import Markup, escape

from compat.util import text
from compat.util.wording import and_more, first_few, format_duration, plural

_FOLDER = Path(__file__).with_name("page")
# No character of a test's own text survives as one of these, so they can mark where its quotes are.
_OPEN, _CLOSE = "\x02", "\x03"


def render(name: str, **values: object) -> str:
    """Fill a template with the values, the style sheet and the wording helpers. All text is escaped."""
    import jinja2  # slow to import, and only HTML needs it

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_plain,
    )
    environment.globals.update(quote=_quote, marked=_marked, text=text, format_duration=format_duration)
    environment.globals.update(plural=plural, and_more=and_more, first_few=first_few)
    return environment.get_template(name).render(style=asset("page.css"), **values)


def asset(name: str) -> Markup:
    """Read a style sheet or a script, to be put into a page as it is."""
    return Markup((_FOLDER / name).read_text(encoding="utf-8"))


def _plain(value: object) -> object:
    return text.plain(value) if type(value) is str else value


def _quote(value: str) -> str:
    return f"{_OPEN}{text.one_line(value)}{_CLOSE}"


def _marked(sentence: str) -> Markup:
    """Escape a sentence, and turn the parts that `_quote` marked into `<code>` elements."""
    return Markup(str(escape(sentence)).replace(_OPEN, "<code>").replace(_CLOSE, "</code>"))
