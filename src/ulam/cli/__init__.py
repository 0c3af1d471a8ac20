"""The command line. Each subcommand parses, calls the library and shows the result.

Subcommands import the library only when they run, so that `ulam --help` is quick.
"""

from typing import Annotated

import typer

from ulam.cli.command import Command
from ulam.cli.draw import draw
from ulam.cli.estimate import estimate
from ulam.cli.fit import fit
from ulam.cli.groups import with_groups
from ulam.cli.integrate import integrate, volume
from ulam.cli.markov import markov
from ulam.cli.propagate import propagate
from ulam.cli.sample import sample
from ulam.cli.show import show
from ulam.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _subcommand in (fit, estimate, integrate, volume, draw, propagate, markov, sample, show):
    # Given as the short help, a summary is wrapped in the list, and not cut off.
    _register = app.command(cls=Command, no_args_is_help=True, short_help=_subcommand.__doc__)
    _register(with_groups(_subcommand))


def _show_version(context: typer.Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:  # Completion parses the line too.
        print(f"ulam {__version__}")
        raise typer.Exit


@app.callback()
def _ulam(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Monte Carlo answers with error bars that can be trusted.

    Exit status: 0 for a sound result, 2 for bad input, 3 for a result with problems.
    """


def main() -> None:
    app(prog_name="ulam")
