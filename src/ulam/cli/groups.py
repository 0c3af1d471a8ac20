"""Lets a subcommand take a dataclass of options as one argument, which Typer cannot."""

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any


def with_groups(subcommand: Callable[..., None]) -> Callable[..., None]:
    """The subcommand as Typer needs it, with each dataclass argument spread into its fields."""
    own = inspect.signature(subcommand).parameters
    groups: dict[str, Any] = {
        n: p.annotation for n, p in own.items() if dataclasses.is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(subcommand)
    def spread(**given: Any) -> None:
        built = {n: group(**{f: given.pop(f) for f in fields[n]}) for n, group in groups.items()}
        with contextlib.ExitStack() as stack:
            for group in built.values():
                if isinstance(group, contextlib.AbstractContextManager):
                    stack.enter_context(group)
            subcommand(**given, **built)

    flat = [p for name in own for p in (fields[name].values() if name in groups else [own[name]])]
    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    spread.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return spread
