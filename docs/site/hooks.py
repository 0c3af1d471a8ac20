"""Lets the pages be plain Markdown whose links work in a checkout, and still make a site."""

import dataclasses
import json
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import ulam

ROOT = Path(__file__).parents[2]
OUTSIDE = ["CHANGELOG.md", "CONTRIBUTING.md", "examples/README.md", "examples/*.csv"]


def on_files(files: Files, config: MkDocsConfig) -> None:
    for path in (path for pattern in OUTSIDE for path in ROOT.glob(pattern)):
        name = path.relative_to(ROOT).as_posix()
        files.append(File.generated(config, name, abs_src_path=str(path)))
    for path in ROOT.glob("examples/*.py"):
        page = f"# `{path.name}`\n\n```python\n{path.read_text('utf-8')}```\n"
        files.append(File.generated(config, f"examples/{path.name}.md", content=page))


def on_page_markdown(markdown: str, **_: object) -> str:
    """The site lays `docs/` over the root, and shows each script as a page."""
    overlaid = re.sub(r"\]\((?:(\.\./)?docs/|\.\./)", r"](\1", markdown)
    linked = re.sub(r"(\]\([\w/]+\.py)\)", r"\1.md)", overlaid)
    return re.sub(r"(?m)^::: ulam\.([A-Z]\w+)$", _with_class_options, linked)


def _with_class_options(entry: re.Match[str]) -> str:
    """A class shows what it has from unlisted bases, and its arguments unless it is a result."""
    cls = getattr(ulam, entry[1])
    public = [base for base in cls.__mro__[1:] if base.__name__ in ulam.__all__]
    options = {
        "inherited_members": [
            name
            for name in dir(cls)
            if not (name.startswith("_") or any(hasattr(base, name) for base in public))
        ],
        "merge_init_into_class": not dataclasses.is_dataclass(cls),
        "show_bases": all(base in public for base in cls.__bases__),
    }
    return f"{entry[0]}\n    options: {json.dumps(options)}"
