"""Rewrites each table of results.md from results/. An HTML comment above a table has its title."""

import re
from pathlib import Path

from mswohhf.evaluation.result_tables import build_result_tables
from mswohhf.evaluation.results import RESULTS_DIRECTORY
from mswohhf.evaluation.table_formats import format_markdown_table

_PAGE_PATH = Path(__file__).with_name("results.md")
_TITLED_TABLE = re.compile(r"<!-- (?P<title>.+) -->\n(\|.*\n)*")


def main() -> None:
    """Update the page in place. A title without results loses its table."""
    tables = build_result_tables(RESULTS_DIRECTORY)

    def format_titled_table(match: re.Match[str]) -> str:
        title = match["title"]
        markdown = f"{format_markdown_table(tables[title])}\n" if title in tables else ""
        return f"<!-- {title} -->\n{markdown}"

    page = _TITLED_TABLE.sub(format_titled_table, _PAGE_PATH.read_text("utf-8"))
    _PAGE_PATH.write_text(page, "utf-8")


if __name__ == "__main__":
    main()
