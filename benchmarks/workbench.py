"""Times the workbench on large runs, through each interface: `python benchmarks/workbench.py`.

The rows are the shipped predictions on MOSI, repeated, so it requires MOSI's tables, and Chromium.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from app_server import open_browser, serve_app, wait_for_models
from playwright.sync_api import Page
from timing import Timings, measure_command, measure_seconds

from mswohhf import Selection, compare, load, save
from mswohhf.evaluation.table_formats import format_markdown_table
from mswohhf.ui.examples import load_examples_run
from mswohhf.workbench.analysis_bundle import AnalysisBundle, serialize_analysis
from mswohhf.workbench.sources import load_shipped_run
from mswohhf.workbench.statistics import estimate_metrics, slices

# The task names, which are also the row labels of the report.
OPEN = "Opening, with its metrics"
SEARCH = "Searching"
SLICE = "Slicing by length"
COMPARE = "Comparing"

_QUERY = "boring"
_IDLE_BEFORE_ACTION_MS = 1500
_HAS_RENDERED_TEXT_SCRIPT = """([selector, text]) =>
    document.querySelector("[data-test-script-state=notRunning]") &&
    [...document.querySelectorAll(selector)].some(element => element.textContent.includes(text))"""


def write_runs(directory: Path, row_count: int, *, include_media: bool) -> list[Path]:
    """Write two runs of `row_count` rows, all of which store the same example's analysis.

    The rows have no speaker column, so the bootstrap resamples rows, which is its slowest case.

    Args:
        directory: The output directory.
        row_count: The number of rows in each run.
        include_media: Whether the analysis keeps its audio and video, or has only text.
    """
    analysis = load_examples_run().analyses[0]
    if not include_media:
        text_segments = tuple(
            replace(segment, source=segment.source.strip_acoustics().select_modalities(["text"]))
            for segment in analysis.segments
        )
        analysis = replace(analysis, segments=text_segments)
    serialized_analysis = serialize_analysis(AnalysisBundle(analysis))
    paths = []
    for name in ("speechbrain", "ibm"):
        run = load_shipped_run(f"mosi:{name}")
        records = [
            replace(record, id=str(index), cache_key=str(index), columns={})
            for index, record in enumerate(islice(cycle(run.records), row_count))
        ]
        run = replace(
            run, name=name, records=records, read_serialized_analysis=lambda _: serialized_analysis
        )
        path = directory / f"{name}.run"
        save(run, path)
        paths.append(path)
    return paths


def measure_python_api(path_a: Path, path_b: Path) -> Timings:
    """Time each task in this process."""
    open_seconds = measure_seconds(lambda: estimate_metrics(load(path_a).records))
    run_a, run_b = load(path_a), load(path_b)
    selection = Selection(_QUERY, {"length": ["6 to 10 words"]})
    return {
        OPEN: open_seconds,
        SEARCH: measure_seconds(lambda: selection.of(run_a.records)),
        SLICE: measure_seconds(lambda: slices(run_a.records, "length")),
        COMPARE: measure_seconds(lambda: compare(run_a, run_b).to_dict()),
    }


def measure_command_line(path_a: Path, path_b: Path) -> Timings:
    """Time each task as a command, from a cold start."""
    commands = {
        OPEN: ["errors", path_a],
        SEARCH: ["errors", path_a, f"--search={_QUERY}"],
        SLICE: ["errors", path_a, "--by=length"],
        COMPARE: ["compare", path_a, path_b],
    }
    return {task: measure_command(*arguments).seconds for task, arguments in commands.items()}


def measure_app(data_home: Path) -> Timings:
    """Time each task in the app, on the runs under `data_home`, once the models have loaded."""
    with open_browser() as browser, serve_app(XDG_DATA_HOME=str(data_home)) as server:
        page = browser.new_page()
        page.goto(server.url)
        wait_for_models(page)
        page.get_by_text("Error analysis", exact=True).click()
        page.locator(".row-count").wait_for()

        saved_runs_tab = page.get_by_text("Saved runs", exact=True)
        timings = {OPEN: _measure_action(page, saved_runs_tab.click, ".banner", "ibm:")}

        search_box = page.get_by_role("textbox", name="Search")
        search_box.fill(_QUERY)
        timings[SEARCH] = _measure_action(
            page, lambda: search_box.press("Enter"), ".muted", "Their MAE"
        )

        slices_tab = page.get_by_text("Slices", exact=True)
        timings[SLICE] = _measure_action(page, slices_tab.click, "th", "By length")

        page.get_by_text("Overview", exact=True).click()
        page.get_by_role("combobox", name="Compare with").click()
        other_run_option = page.get_by_role("option").first
        timings[COMPARE] = _measure_action(page, other_run_option.click, "th", "Difference")
    return timings


def _measure_action(
    page: Page, action: Callable[[], object], selector: str, expected_text: str
) -> float:
    """Return the seconds from `action` until the rerun ends with `expected_text` in `selector`."""
    page.wait_for_timeout(_IDLE_BEFORE_ACTION_MS)  # Keep the previous rendering out of the timing.
    start = time.perf_counter()
    action()
    page.wait_for_function(_HAS_RENDERED_TEXT_SCRIPT, arg=[selector, expected_text], polling=20)
    return time.perf_counter() - start


def main() -> None:
    """Run the benchmark, and print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, default=10_000, help="the rows in each run; default: %(default)s"
    )
    parser.add_argument(
        "--with-sound", action="store_true", help="store a 4-second video's analysis in every row"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as data_home:
        runs_directory = Path(data_home, "mswohhf", "runs")
        path_a, path_b = write_runs(runs_directory, options.rows, include_media=options.with_sound)
        print(f"{options.rows:,} rows, {path_a.stat().st_size / 1e6:,.0f} MB")
        columns = {
            "Python": measure_python_api(path_a, path_b),
            "Command line, from cold": measure_command_line(path_a, path_b),
            "App": measure_app(Path(data_home)),
        }
    table = [
        {"Seconds": task} | {name: f"{timings[task]:.2f}" for name, timings in columns.items()}
        for task in (OPEN, SEARCH, SLICE, COMPARE)
    ]
    print(format_markdown_table(table))


if __name__ == "__main__":
    main()
