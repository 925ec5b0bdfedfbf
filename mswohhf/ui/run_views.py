"""The figures, tables and exports of a run or comparison. Selecting in a figure filters rows."""

import tempfile
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import plotly.graph_objects as go
import streamlit as st

from mswohhf.evaluation.table_formats import TextTable
from mswohhf.figures import NothingToShow, breakdowns, exports, predictions
from mswohhf.figures.markup import html_macros
from mswohhf.ui.controls import persist_widget, render_chart, render_download_button, render_note
from mswohhf.ui.downloads import render_image_downloads
from mswohhf.ui.record_list import get_case_study_ids
from mswohhf.ui.session_state import get_session_state
from mswohhf.workbench import tables
from mswohhf.workbench.comparison import Comparison
from mswohhf.workbench.records import Record
from mswohhf.workbench.run import Run
from mswohhf.workbench.run_file import save
from mswohhf.workbench.selection import Selection
from mswohhf.workbench.slices import list_slice_columns

type _Points = Sequence[Mapping[str, Any]]
"""The points that are selected in a Plotly figure."""
type _SelectionUpdater = Callable[[Selection, _Points], Selection]

_SLICE_LABELS = {"wer": "word error rate", "polarity": "label's polarity"}
_TABLE_EXTENSIONS = {"LaTeX": "tex", "Markdown": "md", "CSV": "csv"}
_MAX_CONFUSION_ROWS = 20


@dataclass
class _SelectionState:
    selection: Selection = field(default_factory=Selection)
    run_key: Hashable | None = None
    """Identifies the run in whose figures `selection` was made."""
    clear_count: int = 0
    """A part of each figure's key, because only a new key clears a figure's own selection."""


@dataclass(frozen=True)
class RunViews:
    """The tabs of the Error analysis page, for a run and optionally its comparison with another."""

    run: Run
    comparison: Comparison | None

    @property
    def subject(self) -> Run | Comparison:
        """The comparison if there is one, and otherwise the run."""
        return self.comparison or self.run

    @property
    def selection(self) -> Selection:
        """The filter that the user has selected in the figures of this run."""
        state = _get_selection_state()
        return state.selection if state.run_key == self._run_key else Selection()

    @property
    def _run_key(self) -> Hashable:
        return self.run.name, self.run.title, self.run.settings, len(self.run.records)

    def clear_selection(self) -> None:
        """Clear the filter, and the selected points of every figure."""
        state = _get_selection_state()
        state.selection = Selection()
        state.clear_count += 1

    def render_overview(self) -> None:
        """Render the metrics and, if there are labels, the scatter plot and confusion matrix."""
        records = self.run.records
        self._render_table("metrics", tables.build_metrics_table)
        if all(record.label is None for record in records):
            render_note(
                "These rows have no labels, so there is no error. A label column gives them."
            )
            return

        def select_records(selection: Selection, points: _Points) -> Selection:
            groups = predictions.group_scatter_points(records)
            ids = [record.id for point in points for record in groups[point["point_index"]]]
            return replace(selection, ids=ids)

        scatter_column, matrix_column = st.columns([3, 2], gap="large")
        with scatter_column:
            st.subheader("Score against label", anchor=False)
            self._render_figure(
                "scatter",
                lambda: predictions.scatter_figure(records).update_layout(dragmode="select"),
                select_records,
                selection_modes=("points", "box"),
            )
        with matrix_column:
            st.subheader("Confusion matrix", anchor=False)
            selected_cells = tuple(self.selection.polarities)
            self._render_figure(
                "confusion",
                partial(predictions.matrix_figure, records, selected_cells),
                _select_polarities,
                variant=selected_cells,
            )

    def render_causes(self) -> None:
        """Render the error by its likely cause."""
        self._render_figure(
            "causes",
            partial(breakdowns.causes_figure, self.subject),
            None if self.comparison else partial(_select_groups, "cause"),
        )
        self._render_table("causes", tables.build_causes_table)

    def render_slices(self) -> None:
        """Render the metrics by the groups of a selected column."""
        column = self._render_slice_column_selector()
        self._render_figure(
            "slices",
            partial(breakdowns.slices_figure, self.subject, column),
            None if self.comparison else partial(_select_groups, column),
            variant=column,
        )
        self._render_table(("slices", column), partial(tables.build_slices_table, by=column))

    def render_confusions(self) -> None:
        """Render the run's costliest word errors."""
        all_words = st.toggle(
            "Any word, not only sentiment words and negations", **persist_widget("all_words", False)
        )
        self._render_figure(
            "confusions",
            partial(breakdowns.confusions_figure, self.run, all_words=all_words),
            _select_confusions,
            variant=all_words,
        )
        self._render_table(
            ("confusions", all_words),
            lambda _: tables.build_confusions_table(
                self.run, _MAX_CONFUSION_ROWS, all_words=all_words
            ),
        )
        st.caption(
            "The cost is the absolute error that it added in all. A row's loss is shared evenly "
            "among its confusions of sentiment words, or among all if it has none."
        )

    def render_export(self, filtered_records: Sequence[Record]) -> None:
        """Render the downloads, which the user may restrict to `filtered_records`."""
        run, subject = self.run, self.subject
        if 0 < len(filtered_records) < len(run.records) and st.toggle(
            f"Only the {len(filtered_records):,} rows below", **persist_widget("only_shown", False)
        ):
            run, subject = run.only(filtered_records), subject.only(filtered_records)
        st.subheader("The run", anchor=False)
        with st.container(horizontal=True):
            _render_run_downloads(run, subject)
        st.subheader("For a paper", anchor=False)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            export_name = st.selectbox(
                "Table or figure",
                [*dict.fromkeys([*exports.TABLE_BUILDERS, *exports.FIGURE_BUILDERS])],
                format_func=str.capitalize,
                **persist_widget("what", "metrics"),
            )
            slice_column = self._render_slice_column_selector() if export_name == "slices" else ""
        record_ids = {record.id for record in tables.get_subject_records(subject)}
        case_study_ids = [row_id for row_id in get_case_study_ids(run) if row_id in record_ids]
        if export_name == "cases" and not case_study_ids:
            st.caption(
                "Tick “Case study” on the rows that you want. Until then, these are the five worst."
            )
        request = exports.ExportRequest(
            run if export_name in exports.SINGLE_RUN_EXPORTS else subject,
            slice_column,
            case_study_ids,
        )
        if export_name in exports.TABLE_BUILDERS:
            _render_table_export(request, export_name)
        if export_name in exports.FIGURE_BUILDERS:
            _render_figure_export(request, export_name)

    def _render_slice_column_selector(self) -> str:
        columns = get_session_state().memoize(
            ("columns", self.subject),
            lambda: list_slice_columns(tables.get_subject_records(self.subject)),
        )
        return st.selectbox(
            "Slice by",
            columns,
            format_func=lambda column: _SLICE_LABELS.get(column, column),
            **persist_widget("by", "length", columns),
        )

    def _render_table(
        self, cache_key: Hashable, build_table: Callable[[Run | Comparison], TextTable]
    ) -> None:
        table = get_session_state().memoize(
            ("table", self.subject, cache_key), partial(build_table, self.subject)
        )
        if table:
            st.html(html_macros.render_table(table))

    def _render_figure(
        self,
        name: str,
        build_figure: Callable[[], go.Figure],
        update_selection: _SelectionUpdater | None,
        *,
        variant: Hashable = None,
        selection_modes: Sequence[Literal["points", "box"]] = ("points",),
    ) -> None:
        """Render a cached figure, or the reason why it is empty.

        Args:
            name: The prefix of the widget's key.
            build_figure: Called only if the figure is not cached.
            update_selection: Applies the selected points to the filter. None disables selection.
            variant: The options that `build_figure` depends on, as a part of the cache key.
            selection_modes: How the user may select points.
        """
        state = _get_selection_state()
        widget_key = f"{name}-{hash(self._run_key)}-{state.clear_count}"
        cache_key = ("figure", self.subject, name, variant)
        try:
            figure = get_session_state().memoize(cache_key, build_figure)
        except NothingToShow as reason:
            render_note(str(reason))
            return
        if update_selection is None:
            render_chart(figure, widget_key)
            return

        def store_selection() -> None:
            points = st.session_state[widget_key].selection.points
            state.selection, state.run_key = update_selection(self.selection, points), self._run_key

        render_chart(figure, widget_key, on_select=store_selection, selection_mode=selection_modes)


def _get_selection_state() -> _SelectionState:
    return get_session_state().get_feature_state(_SelectionState)


def _extract_custom_data(points: _Points) -> list[tuple[str, ...]]:
    return [tuple(point["customdata"]) for point in points]


def _select_polarities(selection: Selection, points: _Points) -> Selection:
    return replace(selection, polarities=_extract_custom_data(points))


def _select_confusions(selection: Selection, points: _Points) -> Selection:
    return replace(selection, confusions=_extract_custom_data(points))


def _select_groups(column: str, selection: Selection, points: _Points) -> Selection:
    group_names = [name for (name,) in _extract_custom_data(points)]
    return replace(selection, where={**selection.where, column: group_names})


def _render_export_button(
    label: str, request: exports.ExportRequest, export_name: str, extension: str
) -> None:
    build_content = partial(exports.render_export, request, export_name, extension)
    render_download_button(label, build_content, f"{export_name}.{extension}")


def _render_run_downloads(run: Run, subject: Run | Comparison) -> None:
    """Render the downloads of whole runs. Only the report includes the comparison."""
    run_request = exports.ExportRequest(run)
    _render_export_button("HTML report", exports.ExportRequest(subject), "report", "html")
    _render_export_button("Rows as CSV", run_request, "rows", "csv")
    _render_export_button("Corrected text", run_request, "transcripts", "txt")
    if run.read_serialized_analysis:
        _render_export_button("Sentences as CSV", run_request, "sentences", "csv")
        _render_export_button("Subtitles", run_request, "transcripts", "zip")
        render_download_button(
            "Saved run",
            partial(_serialize_run, run),
            "study.run",
            help="It holds the clips' sound, and small pictures of faces.",
        )


def _render_table_export(request: exports.ExportRequest, export_name: str) -> None:
    """Render a table's downloads, and a preview unless the export also has a figure."""
    if not (table := exports.TABLE_BUILDERS[export_name](request)):
        return
    with st.container(horizontal=True):
        for label, extension in _TABLE_EXTENSIONS.items():
            _render_export_button(label, request, export_name, extension)
    if export_name not in exports.FIGURE_BUILDERS:
        st.html(html_macros.render_table(table))


def _render_figure_export(request: exports.ExportRequest, export_name: str) -> None:
    """Render a figure's downloads, and a preview on white whatever the app's theme."""
    build_figure = partial(exports.FIGURE_BUILDERS[export_name], request)
    if not (figure := render_image_downloads(build_figure, export_name)):
        return
    preview = go.Figure(figure).update_layout(
        template="plotly_white", paper_bgcolor="white", plot_bgcolor="white", font_color="#2a3f5f"
    )
    with st.container(key="paper"):
        render_chart(preview, "paper_figure", theme=None, width=figure.layout.width or "stretch")


def _serialize_run(run: Run) -> bytes:
    with tempfile.TemporaryDirectory(prefix="mswohhf-") as directory:
        save(run, path := Path(directory, "run"))
        return path.read_bytes()
