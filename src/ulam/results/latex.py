"""Lays a result out as a LaTeX table, which needs no package and holds only ASCII."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from ulam.results.digits import pieces
from ulam.results.page import Page, Starred, is_starred, squared
from ulam.results.text import printable

_LINES_A_PAGE = 36
_WIDEST_NAME = 40
_SPAN = re.compile(r"(-?[\d.]+)e(-?\d+) to (-?[\d.]+)e\2")
_RULE = r"\noalign{\smallskip}\hline\noalign{\smallskip}"

_GREEK = dict(
    zip(
        "αβγδεϵζηθϑικλμνξπρςστυφϕχψωΓΔΘΛΞΠΣΥΦΨΩ",
        "alpha beta gamma delta varepsilon epsilon zeta eta theta vartheta iota kappa lambda mu nu "
        "xi pi rho varsigma sigma tau upsilon varphi phi chi psi omega Gamma Delta Theta Lambda Xi "
        "Pi Sigma Upsilon Phi Psi Omega".split(),
        strict=True,
    )
)
_SYMBOLS = dict(
    zip(
        "~±∓×·÷≤≥≠≈∝∞→←√∂∇∫∑⊙⊕ℓħℏ∆⟨⟩",
        "sim pm mp times cdot div le ge ne approx propto infty rightarrow leftarrow surd partial "
        "nabla int sum odot oplus ell hbar hbar Delta langle rangle".split(),
        strict=True,
    )
)
_CHARACTERS = {
    **{c: f"\\{c}" for c in "#$%&_{}"},
    # After a row's \\, a bracket or a star would be read as its option.
    **{c: f"{{{c}}}" for c in "[]*"},
    **{c: f"${c}$" for c in "<>|"},
    **{c: f"$\\{name}$" for c, name in (_GREEK | _SYMBOLS).items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    **{c: f"{{\\{name}}}" for c, name in zip("øØłŁıßæÆœŒ", "o O l L i ss ae AE oe OE".split())},  # noqa: B905
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "−": "$-$",
    "°": r"$^\circ$",
    "′": "$'$",
    "–": "--",
    "—": "---",
    "⁄": "/",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    "€": r"\texteuro{}",
    "£": r"\pounds{}",
    "‰": r"\textperthousand{}",
}
# Each combining mark's command in text, and in mathematics.
_ACCENTS = {
    "\u0300": ("`", "grave"),
    "\u0301": ("'", "acute"),
    "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"),
    "\u0304": ("=", "bar"),
    "\u0306": ("u", "breve"),
    "\u0307": (".", "dot"),
    "\u0308": ('"', "ddot"),
    "\u030a": ("r", "mathring"),
    "\u030b": ("H", "ddot"),
    "\u030c": ("v", "check"),
    "\u0327": ("c", "underline"),
}
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


def escape(text: str) -> str:
    """Text that typesets as itself. A letter that LaTeX's fonts lack becomes its code point."""
    text = unicodedata.normalize("NFC", printable(text)).replace(" -> ", " → ")
    # A hyphen that follows no word is a minus sign, and two hyphens would join into a dash.
    text = re.sub(r"(?<!\w)-", "−", text)
    return "".join(map(_letter, re.findall(f".[{''.join(_ACCENTS)}]*", text)))


def _letter(letter: str) -> str:
    """A character, with any accents that follow it."""
    if letter in _CHARACTERS or letter.isascii():
        return _CHARACTERS.get(letter, letter)
    *bare, mark = list(unicodedata.normalize("NFD", letter))
    if bare and mark in _ACCENTS:
        base, (in_text, in_mathematics) = _letter("".join(bare)), _ACCENTS[mark]
        if symbol := re.fullmatch(r"\$([^$^]+)\$", base):
            return f"$\\{in_mathematics}{{{symbol[1]}}}$"
        return f"\\{in_text}{{{base}}}"
    if (plain := unicodedata.normalize("NFKC", letter)) == letter:
        return "".join(f"{{[U+{ord(character):04X}]}}" for character in letter)
    script = _SCRIPTS.get(unicodedata.decomposition(letter[0]).partition(" ")[0], "")
    return f"{script}{{{escape(plain)}}}" if script else escape(plain)


def as_latex(page: Page, caption: str | None, label: str | None) -> str:
    """A `table` with the problems and notes under it; several, if it would overrun a page."""
    if caption is None:
        caption = " ".join(escape(line.removesuffix(".") + ".") for line in page.heading)
    named = f"\\label{{{label}}}" if label else ""
    opening = [f"\\caption{{{caption}}}{named}", r"\smallskip"]
    remarks = [_paragraph(text) for text in [*page.paragraphs, *page.cautions()] if text]
    closing = [r"\par\smallskip\footnotesize\raggedright", *remarks] if remarks else []
    room = _LINES_A_PAGE - sum(len(text) // 85 + 1 for text in [caption, *remarks])
    parts = [
        _tabular(titles, some)
        for titles, *rows in map(squared, page.tables)
        for some in _split(rows, room)
    ]
    if sum(len(table) + 2 for table in page.tables) <= room:
        parts = ["\n\\par\\medskip\n".join(parts)]
    floats = [_float(opening, parts[0], closing)]
    floats += [_float([r"\emph{Continued.}\par\smallskip"], part, []) for part in parts[1:]]
    # LaTeX holds only so many floats in waiting.
    return "\\clearpage\n".join(floats)


def _split(rows: Sequence[list[str]], room: int) -> Iterator[list[list[str]]]:
    """Runs of about `room` rows. A row with no name stays with the one above it."""
    run: list[list[str]] = []
    for row in rows:
        if row[0] and len(run) >= max(room, 1):
            yield run
            run = []
        run.append(row)
    yield run


def _float(opening: Sequence[str], body: str, closing: Sequence[str]) -> str:
    lines = [r"\begin{table}[htbp]", r"\centering", *opening, body, *closing, r"\end{table}"]
    return "\n".join(lines) + "\n"


def _paragraph(text: str) -> str:
    is_stressed = isinstance(text, Starred) or text.startswith("Problem (")
    lead, colon, rest = text.partition(":") if is_stressed else ("", "", text)
    return f"\\textbf{{{escape(lead + colon)}}}" * is_stressed + escape(rest) + r"\par"


def _tabular(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    is_grouped = any(map(is_starred, rows))
    lines = [r"\hline\hline\noalign{\smallskip}", _line(list(map(escape, titles))), _RULE]
    for k, (name, *cells) in enumerate(rows):
        lines += [r"\noalign{\smallskip}"] if k and name and is_grouped else []
        lines.append(_line([escape(name), *map(_cell, cells)]))
    lines.append(r"\noalign{\smallskip}\hline")
    # In digits' widths, so that it fits the article class's narrow page.
    first, *others = (max(map(_width, column)) + 2 for column in zip(titles, *rows, strict=True))
    width = min(first, _WIDEST_NAME) + sum(others)
    settings = [r"\renewcommand{\arraystretch}{1.2}"]
    if width > 68 or len(rows) > 20:
        size = r"\footnotesize" if width < 84 else r"\scriptsize"
        settings.append(size + r"\setlength{\tabcolsep}{3pt}")
    columns = ("l" if first <= _WIDEST_NAME else f"p{{{_WIDEST_NAME / 2}em}}") + "l" * len(others)
    return "\n".join([*settings, f"\\begin{{tabular}}{{{columns}}}", *lines, r"\end{tabular}"])


def _width(cell: str) -> float:
    return 0.9 * len(cell) + 4 * any(n and n["exponent"] for _, n in pieces(cell))


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cell.strip() for cell in cells) + r" \\"


def _cell(cell: str) -> str:
    if isinstance(cell, Starred):
        return escape(cell.removeprefix("* ")) + "$^{*}$"
    if span := _SPAN.fullmatch(cell):
        return rf"$({span[1]}$ to ${span[3]}) \times 10^{{{span[2]}}}$"
    return typeset(cell)


def typeset(cell: str) -> str:
    """Ulam's own words and numbers, with the numbers as mathematics that Matplotlib reads too."""
    return "".join(escape(text) + (_mathematics(n) if n else "") for text, n in pieces(cell))


def _mathematics(parts: Mapping[str, str]) -> str:
    text = parts["value"]
    if parts["error"]:
        text += rf" \pm {parts['error']}"
    elif parts["up"]:
        text += f"^{{+{parts['up']}}}_{{-{parts['down']}}}"
    if parts["bracket"]:
        text = f"({text})"
    if parts["exponent"]:
        text += rf" \times 10^{{{int(parts['exponent'])}}}"
    return "$" + text.replace("inf", r"\infty").replace("nan", r"\mathrm{NaN}") + "$"
