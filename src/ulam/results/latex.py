"""Lays a result out as a LaTeX table, which needs no package and holds only ASCII."""

import unicodedata
from collections.abc import Mapping, Sequence

from ulam.results.digits import pieces
from ulam.results.page import Page, Starred, is_starred, squared
from ulam.results.text import printable

_ROWS_A_PAGE = 36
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
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


def escape(text: str) -> str:
    """Text that typesets as itself. A letter that LaTeX's fonts lack becomes its code point."""
    letters: list[str] = []
    for character in unicodedata.normalize("NFD", printable(text)):
        if character in _ACCENTS and letters:
            letters[-1] = f"\\{_ACCENTS[character]}{{{letters[-1]}}}"
        else:
            # Two hyphens would join into a dash.
            letters.append(
                "{}-" if [*letters[-1:], character] == ["-", "-"] else _typeset(character)
            )
    return "".join(letters)


def _typeset(character: str) -> str:
    if character in _CHARACTERS or character.isascii():
        return _CHARACTERS.get(character, character)
    if (plain := unicodedata.normalize("NFKD", character)) == character:
        return f"{{[U+{ord(character):04X}]}}"
    script = _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0], "")
    return f"{script}{{{escape(plain)}}}"


def as_latex(page: Page, caption: str | None, label: str | None) -> str:
    """A `table` with the problems and notes under it; several, if it would overrun a page."""
    if caption is None:
        caption = " ".join(escape(line.removesuffix(".") + ".") for line in page.heading)
    opening = [f"\\caption{{{caption}}}", *([f"\\label{{{label}}}"] if label else [])]
    parts = [
        _tabular(titles, rows[start : start + _ROWS_A_PAGE])
        for titles, *rows in map(squared, page.tables)
        for start in range(0, len(rows), _ROWS_A_PAGE)
    ]
    if sum(map(len, page.tables)) <= _ROWS_A_PAGE:
        parts = ["\n\\par\\medskip\n".join(parts)]
    remarks = [_paragraph(text) for text in [*page.paragraphs, *page.cautions()] if text]
    closing = [r"\par\smallskip\footnotesize\raggedright", *remarks] if remarks else []
    floats = [_float(opening, parts[0], closing)]
    floats += [_float([r"\emph{Continued.}\par\smallskip"], part, []) for part in parts[1:]]
    # LaTeX holds only so many floats in waiting.
    return "\\clearpage\n".join(floats)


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
    width = sum(max(map(len, column)) + 3 for column in zip(titles, *rows, strict=True))
    # So that it fits the article class's narrow page.
    size = r"\footnotesize" if width < 100 else r"\scriptsize"
    size = f"{size}\\setlength{{\\tabcolsep}}{{4pt}}\n" * (width > 75)
    begin = f"\\renewcommand{{\\arraystretch}}{{1.15}}\n\\begin{{tabular}}{{{'l' * len(titles)}}}"
    return "\n".join([size + begin, *lines, r"\end{tabular}"])


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cell.strip() for cell in cells) + r" \\"


def _cell(cell: str) -> str:
    if isinstance(cell, Starred):
        return escape(cell.removeprefix("* ")) + "$^{*}$"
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
