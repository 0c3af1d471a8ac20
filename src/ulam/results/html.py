"""Lays a result out as HTML: a view for notebooks, and a report that stands alone."""

import base64
import datetime
import importlib.metadata
import platform
from collections.abc import Mapping
from typing import TYPE_CHECKING

import jinja2

from ulam.errors import listed
from ulam.results.digits import pieces
from ulam.results.page import Page, is_starred, squared
from ulam.results.text import printable
from ulam.version import __version__

if TYPE_CHECKING:
    from ulam.results.estimate import Estimate
    from ulam.results.result import Figures, Result

_LIBRARIES = ("NumPy", "SciPy", "Numba")

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ulam.results"),
    autoescape=True,
    trim_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)
_TEMPLATES.globals["pieces"] = pieces
_TEMPLATES.tests["starred"] = is_starred
_TEMPLATES.filters["squared"] = squared
_TEMPLATES.filters["signs"] = lambda number: number.replace("-", "−").replace("inf", "∞")


def as_view(page: Page) -> str:
    return _TEMPLATES.get_template("result.html").render(page=page)


def as_line(estimate: "Estimate") -> str:
    return _TEMPLATES.get_template("estimate.html").render(estimate=estimate)


def as_report(result: "Result", figures: "Figures", origin: Mapping[str, str]) -> str:
    """`origin` holds what only the caller knows, such as the command and its files."""
    from ulam.results.drawing import rendered

    page = result._page()
    # A model's formula makes a title. A sentence such as "30 rows." says less than the names.
    title = page.heading[0]
    title = listed(result.names) if title.endswith(".") and 0 < len(result) <= 4 else title
    images = [_image(caption, rendered(draw, "png")) for caption, draw in figures.items()]
    return _TEMPLATES.get_template("report.html").render(
        title=title,
        page=page._replace(heading=[line for line in page.heading if line != title]),
        images=images,
        record={**origin, **_record(result)},
    )


def _image(title: str, png: bytes) -> tuple[str, int, str]:
    """It is shown at half its width in dots, so that it is sharp in print."""
    return title, int.from_bytes(png[16:20]) // 2, base64.b64encode(png).decode()


def _record(result: "Result") -> dict[str, str]:
    versions = (f"{name} {importlib.metadata.version(name)}" for name in _LIBRARIES)
    python = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    return {
        **({"Data used": f"SHA-256 {result.data_hash}"} if result.data_hash else {}),
        "Seed": "none: nothing was random" if result.seed is None else str(result.seed),
        "Versions": ", ".join([f"Ulam {__version__}", *versions, python]),
        "Written": datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M UTC"),
    }
