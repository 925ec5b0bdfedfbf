"""Formatting a table of strings as plain text, Markdown, LaTeX or CSV."""

import re
from collections.abc import Callable

from mswohhf.media.tables import encode_csv

TextRow = dict[str, str]
"""One row, keyed by column heading."""
TextTable = list[TextRow]
"""At least one row. All rows have the same headings, in the same order."""

_MARKDOWN_SPECIAL_CHARACTER = re.compile(r"[\\`*_\[\]<>|~$&]")
_NUMBER = re.compile(r"[-+]?[\d,]*\.?\d+%?")


def replace_unprintable(line: str) -> str:
    """Replace unprintable characters with spaces, so that input cannot control the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)


def _escape_rows(table: TextTable, escape: Callable[[str], str]) -> list[list[str]]:
    """Escape every cell, with the headings as the first row."""
    rows = (table[0], *(row.values() for row in table))
    return [[escape(replace_unprintable(cell)) for cell in row] for row in rows]


def format_text_table(table: TextTable) -> str:
    """Format `table` as left-aligned columns."""
    rows = _escape_rows(table, str)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def escape_markdown(text: str) -> str:
    """Escape `text` so that Markdown renders it literally."""
    return _MARKDOWN_SPECIAL_CHARACTER.sub(r"\\\g<0>", replace_unprintable(text))


def format_markdown_table(table: TextTable) -> str:
    """Format `table` as a Markdown pipe table."""
    header, *rows = _escape_rows(table, escape_markdown)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def escape_latex(text: str) -> str:
    """Escape `text` for pdfLaTeX without packages. An unsupported character becomes `U+XXXX`."""
    from pylatexenc.latexencode import unicode_to_latex

    def escape_character(character: str) -> str:
        if character in "|[]*":  # After \\, the last three would be parsed as its arguments.
            return r"\textbar{}" if character == "|" else f"{{{character}}}"
        # For other characters, pylatexenc's commands need packages or other font encodings.
        if character.isascii() or re.match(
            "[À-ÏÑ-Ýß-ïñ-ýÿŁłŒœŠšŽžČčĆćŃńŚśŹ-żŘřĚěŞşĞğİı\u2013\u2014\u2018\u2019“”…→±]", character
        ):
            return str(unicode_to_latex(character))
        return "$-$" if character == "\u2212" else rf"\texttt{{U+{ord(character):04X}}}"

    return "".join(map(escape_character, replace_unprintable(text)))


def format_latex_table(table: TextTable) -> str:
    """Format `table` as a `tabular` environment, with numeric columns aligned right."""
    header, *rows = (" & ".join(row) + r" \\" for row in _escape_rows(table, escape_latex))
    alignments = "".join(
        "r" if all(_NUMBER.fullmatch(row[name]) or row[name] in "-" for row in table) else "l"
        for name in table[0]
    )
    rule = r"\hline"
    return "\n".join(
        [rf"\begin{{tabular}}{{{alignments}}}", rule, header, rule, *rows, rule, r"\end{tabular}"]
    )


def format_csv_table(table: TextTable) -> str:
    """Format `table` as CSV, without a byte order mark."""
    return encode_csv([*table[0]], table).decode("utf-8-sig")


TABLE_FORMATTERS = {
    "text": format_text_table,
    "markdown": format_markdown_table,
    "latex": format_latex_table,
    "csv": format_csv_table,
}
