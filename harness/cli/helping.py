"""Lays out `--help`: options and commands under headings, then examples, exit codes and terms."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup

from harness.cli.pages import PAGES, ROOT, Page
from harness.cli.plain_values import as_a_plain_flag
from harness.reports.terms import terms_in

# Headings, in their order. An option names its own as `rich_help_panel`.
JOB_FILE = "The job file"
BASELINE = "What counts as red"
BUILT_IN_JOBS = "The size of the built-in jobs"
OWN_JOB = "Your own job"
OWN_FIX = "Try a fix of your own, spelt as for `docker run`"
OUTPUT = "Output"
_ORDER = ("Arguments", "Options", JOB_FILE, OWN_JOB, BASELINE, BUILT_IN_JOBS, OWN_FIX, OUTPUT)
# Up to so many are easier to read as one list.
_FEW = 8


def page_of(ctx: Any) -> Page:
    names = []
    while ctx.parent:
        names.append(ctx.command.name)
        ctx = ctx.parent
    return PAGES[" ".join(reversed(names))] if names else ROOT


class _Helping:
    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        page = page_of(ctx)
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(f"{page.summary} {page.more}".strip())

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        page = page_of(ctx)
        with formatter.section("Examples"):
            for example in page.examples:  # never wrapped, so that it can be pasted
                formatter.write(f"  ddp-harness {example}\n")
        with formatter.section("Exit codes"):
            formatter.write_dl([(str(code), meaning) for code, meaning in page.exits.items()])
        if terms := terms_in(" ".join(formatter.getvalue().split())):
            with formatter.section("Terms"):
                formatter.write_dl(list(terms.items()))


class HelpingCommand(_Helping, TyperCommand):
    def get_help_option(self, ctx: Any) -> Any:
        return as_a_plain_flag(super().get_help_option(ctx))

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters, rows = self.get_params(ctx), defaultdict(list)
        for parameter in parameters:
            heading = len(parameters) > _FEW and getattr(parameter, "rich_help_panel", None)
            usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
            if row := parameter.get_help_record(ctx):
                rows[heading or usual].append(row)
        for heading in sorted(rows, key=_ORDER.index):
            with formatter.section(heading):
                formatter.write_dl(rows[heading])


class HelpingGroup(_Helping, TyperGroup):
    def get_help_option(self, ctx: Any) -> Any:
        return as_a_plain_flag(super().get_help_option(ctx))
