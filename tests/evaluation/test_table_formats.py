import csv
import io
import shutil
import subprocess

import pytest

from mswohhf.evaluation.table_formats import (
    format_csv_table,
    format_latex_table,
    format_markdown_table,
    format_text_table,
)

CELLS = [
    r"\input{x} 100% & $5_a^b #1 ~",
    "[a](b) <i>|*x*",
    "café → ∅ 😡 ð",
    "=1+1",
    "two\nlines\x1b[2J",
]
TABLE = [{"=Text": cell, "MAE": "-0.5"} for cell in CELLS]


def test_special_characters_are_escaped_in_every_format():
    assert (
        format_latex_table(TABLE).splitlines()[4]
        == r"{\textbackslash}input\{x\} 100\% \& \$5\_a{\textasciicircum}b \#1 "
        r"{\textasciitilde} & -0.5 \\"
    )
    assert format_markdown_table(TABLE).splitlines()[3] == r"| \[a\](b) \<i\>\|\*x\* | -0.5 |"
    rows = [*csv.reader(io.StringIO(format_csv_table(TABLE), newline=""))]
    assert (rows[0], rows[4]) == (["'=Text", "MAE"], ["'=1+1", "-0.5"])
    assert len(format_text_table(TABLE).splitlines()) == 6
    assert "\x1b" not in format_text_table(TABLE)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_without_any_package(tmp_path):
    extra_rows = [
        {"=Text": "".join(map(chr, range(start, start + 40))), "MAE": ""}
        for start in (*range(0, 400, 40), 0x2010)
    ]
    table = format_latex_table(TABLE + extra_rows)
    document = rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}"
    (tmp_path / "t.tex").write_text(document, "ascii")

    process = subprocess.run(
        ["pdflatex", "-halt-on-error", "t"], cwd=tmp_path, capture_output=True, check=False
    )

    assert process.returncode == 0, process.stdout
