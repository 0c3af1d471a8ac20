"""Runs the command line in this process."""

import json

from typer.testing import CliRunner

from ulam.cli import app


def ulam(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def as_json(*arguments, stdin=None):
    return json.loads(ulam(*arguments, "--json", stdin=stdin).stdout)
