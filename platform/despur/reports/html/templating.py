"""Fills a template, so that users' text stays text."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import jinja2


def render(
    template: str,
    functions: Mapping[str, Any] = {},
    redact: Callable[[str], str] = str,
    **values: Any,
) -> str:
    """`redact` is applied to every text that fills it."""

    def finalize(value: object) -> object:
        # A macro's output is markup, which has been through here already.
        return redact(value) if type(value) is str else value

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("despur.reports.html"),
        autoescape=True,
        finalize=finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"kind_of": lambda part: type(part).__name__, **functions}
    return _visible(environment.get_template(template).render(**values))


def _visible(html: str) -> str:
    """Control characters and lone surrogates are shown by number, and turn no text around."""
    unseen = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(unseen, lambda match: f"⟨U+{ord(match[0]):04X}⟩", html)
