"""The reproducer's README, in which every value is text unless a filter says what else it is."""

from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.reports import page_markup
from harness.reports.markdown import as_code


class _Markdown(str):
    pass


def readme(values: Mapping[str, Any]) -> str:
    templates = Environment(
        loader=PackageLoader("harness.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda one: one if isinstance(one, _Markdown) else page_markup.prose(str(one)),
    )
    templates.filters.update(
        block=_marked(page_markup.block),
        cell=_marked(page_markup.cell),
        code=_marked(as_code),
        link=_marked(page_markup.link),
    )
    return templates.get_template("README.md.jinja").render(values)


def _marked(markup: Callable[..., str]) -> Callable[..., _Markdown]:
    return lambda *arguments: _Markdown(markup(*arguments))
