"""What every subcommand does alike: streams, exit statuses and formulas that start with a minus."""

import logging
import re
import sys
import warnings
from typing import Any

import typer
from typer.core import TyperCommand

from ulam.cli.invocation import Invocation
from ulam.errors import InputError, UnreliableResultWarning
from ulam.results.text import printable

BAD_INPUT = 2
HAS_PROBLEMS = 3

_FORMULA = re.compile(r"-(?!-|n[0-9][0-9e]*$)")


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["ulam.words"] = [ctx.info_name, *args]
        options = {"-", *(name for p in self.get_params(ctx) for name in p.opts)}
        # A leading space makes `-sin(x)` an argument, and a formula ignores it.
        spaced = [arg if arg in options or not _FORMULA.match(arg) else f" {arg}" for arg in args]
        return super().parse_args(ctx, spaced)

    def invoke(self, ctx: Any) -> Any:
        compiler, announcer = logging.getLogger("ulam.compiler"), _SayOnce()
        compiler.setLevel(logging.INFO)
        compiler.addHandler(announcer)
        try:
            files = [p.name for p in self.params if p.metavar in ("FILE", "TABLE") and p.name]
            invocation = Invocation(ctx.meta["ulam.words"], ctx.params)
            with invocation.running(files), warnings.catch_warnings():
                warnings.simplefilter("ignore", UnreliableResultWarning)  # The output has them.
                return super().invoke(ctx)
        except InputError as error:
            print(f"Error: {printable(str(error))}", file=sys.stderr)
            raise typer.Exit(BAD_INPUT) from None
        finally:
            compiler.removeHandler(announcer)


class _SayOnce(logging.Handler):
    has_spoken = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.has_spoken:
            print(record.getMessage(), file=sys.stderr)
        self.has_spoken = True
