"""The report's LaTeX, which has a small vocabulary, as Markdown."""

import re

from dslbench.report.latex import ESCAPES, Table

_SYMBOLS = {
    r"\approx": "≈",
    r"\div": "÷",
    r"\dots": "…",
    r"\eta": "η",
    r"\mu": "µ",
    r"\pm": "±",
    r"\times": "\N{MULTIPLICATION SIGN}",
    r"\dagger": "†",
    r"\max": "max",
    "--": "\N{EN DASH}",
    "{}": "",
    "$": "",
}
_WRAPPERS = {
    r"\textbf{": ("**", "**"),
    r"\emph{": ("*", "*"),
    r"\mathrm{": ("", ""),
    r"_\mathrm{": ("<sub>", "</sub>"),
    "^{": ("<sup>", "</sup>"),
}
_TYPED = {latex: character for character, latex in ESCAPES.items()}
_KNOWN = sorted([*_SYMBOLS, *_WRAPPERS, *_TYPED], key=len, reverse=True)
_TOKEN = re.compile("|".join([r"\(U\+[0-9A-F]{4,6}\)", *map(re.escape, _KNOWN), "."]), re.DOTALL)


def from_latex(latex: str) -> str:
    parts, closers = [], []
    for token in _TOKEN.findall(latex):
        if token in _WRAPPERS:
            opener, closer = _WRAPPERS[token]
            parts.append(opener)
            closers.append(closer)
        elif token == "}":
            parts.append(closers.pop())
        elif token in _SYMBOLS:
            parts.append(_SYMBOLS[token])
        else:
            parts.append(_literal(token))
    return "".join(parts)


def as_text(latex: str) -> str:
    """For a terminal."""
    return re.sub(r"\\(.)", r"\1", from_latex(latex))


def _literal(token: str) -> str:
    if token.startswith("(U+") and (point := int(token[3:-1], 16)) <= 0x10FFFF:
        return chr(point) if chr(point).isprintable() else token
    character = _TYPED.get(token, token)
    return "\\" * (character in "\\`*_[]<>|#$&~") + character


def paragraph(latex: str) -> str:
    """A user's text at its start must not begin a list."""
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", from_latex(latex).strip())


def table(table: Table) -> str:
    def row(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    titles = ["<br>".join(map(from_latex, filter(None, header))) for header in table.headers]
    sides = ["---" if side == "l" else "--:" for side in "".join(table.left).ljust(len(titles))]
    rows = [row(list(map(from_latex, cells))) for rows in table.sections for cells in rows]
    return "\n".join([paragraph(table.full_caption), "", row(titles), row(sides), *rows])


def code_block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
