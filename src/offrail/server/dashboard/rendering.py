"""The templates, shared by served pages and report files."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from offrail.server.dashboard.views import charts, content, formatting, outline

_WORDING = (
    formatting.age,
    formatting.amount,
    formatting.change,
    formatting.compact,
    formatting.counted,
    formatting.day,
    formatting.duration,
    formatting.moment,
    formatting.money,
    formatting.number,
    formatting.percent,
    formatting.plain,
    formatting.plainest_first,
    formatting.run_url,
    formatting.sentence,
)


def render(template: str, /, **values: Any) -> bytes:
    # A trace may hold half of a surrogate pair, which has no encoding.
    return _environment().get_template(template).render(values).encode(errors="replace")


@cache
def asset(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text("utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update({function.__name__: function for function in _WORDING})
    environment.filters["with_code"] = _with_code
    environment.globals.update(url=formatting.url, charts=charts, content=content, outline=outline)
    return environment


def _with_code(text: str) -> Markup:
    """Advice and contracts put names in backticks. The text is escaped first, so it can add no other markup."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))
