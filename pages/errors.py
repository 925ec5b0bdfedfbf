"""The Error analysis page: a run's metrics, breakdowns and exports, above its filtered rows."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean

import streamlit as st

from mswohhf.core.interlinear import DELETION_MARK
from mswohhf.ui import layout, record_list
from mswohhf.ui.controls import persist_widget, render_choice, render_note
from mswohhf.ui.run_selector import render_run_selector
from mswohhf.ui.run_views import RunViews
from mswohhf.ui.session_state import get_session_state
from mswohhf.workbench import tables
from mswohhf.workbench.comparison import Comparison, RecordPair
from mswohhf.workbench.notes import Note, Notebook
from mswohhf.workbench.records import ERROR_CAUSES, Record
from mswohhf.workbench.run import Run
from mswohhf.workbench.selection import SORT_KEYS, Selection

ROWS_PER_PAGE = 10
MAX_LISTED_FAILURES = 20
EXPORT_TAB = "Export"


def render_failures(run: Run) -> None:
    """List the first rows of `run` that could not be scored."""
    row_count = len(run.failures) + len(run.records)
    label = f"{len(run.failures):,} of {row_count:,} could not be scored"
    with st.expander(label, expanded=True):
        for failure in run.failures[:MAX_LISTED_FAILURES]:
            render_note(f"{failure.id}: {failure.error}", "error-message")


def render_methodology(views: RunViews) -> None:
    """Render the run's settings, the sign of any differences, and the statistical method."""
    methodology = get_session_state().memoize(
        ("methodology", views.subject), partial(tables.describe_methodology, views.subject)
    )
    summary = f"{views.run.name}: {views.run.settings}."
    if views.comparison:
        title_a, title_b = views.comparison.titles
        summary += f" Differences are {title_b} minus {title_a}."
    render_note(f"{summary} {methodology}", "banner")


def index_pairs_by_id(comparison: Comparison) -> dict[str, RecordPair]:
    """Return the pairs of `comparison` by the ID of run A's record."""
    return {record_a.id: (record_a, record_b) for record_a, record_b in comparison.pairs}


def render_filters(views: RunViews, notes: Mapping[str, Note]) -> list[Record]:
    """Render the filter and sort controls.

    Returns:
        The records that match these controls and the selection in the figures, in sorted order.
    """
    sort_keys = SORT_KEYS
    if views.comparison:
        pairs_by_id = index_pairs_by_id(views.comparison)

        def get_difference_sort_key(record: Record) -> tuple[float, ...]:
            record_a, record_b = pairs_by_id[record.id]
            return (-abs(record_b.score - record_a.score),)

        sort_keys = {"Most unlike the comparison": get_difference_sort_key, **SORT_KEYS}
    search_column, cause_column, tag_column, sort_column = st.columns(4)
    query = search_column.text_input("Search words, ids and notes", **persist_widget("search", ""))
    causes = cause_column.multiselect("Cause", ERROR_CAUSES, **persist_widget("causes", []))
    all_tags = sorted({tag for note in notes.values() for tag in note.tags})
    tags = tag_column.multiselect("Tag", all_tags, **persist_widget("tags", [], all_tags))
    sort_binding = persist_widget(
        f"order-{bool(views.comparison)}", next(iter(sort_keys)), sort_keys
    )
    sort_label = sort_column.selectbox("Sort by", sort_keys, **sort_binding)
    records = views.selection.of(tables.get_subject_records(views.subject))
    records = Selection(search=query, where={"cause": causes}, tags=tags).of(records, notes)
    return sorted(records, key=sort_keys[sort_label])


def describe_selection(selection: Selection) -> list[str]:
    """Describe each criterion that the figures have set."""
    criteria = [f"{len(selection.ids):,} in the scatter plot"] if selection.ids else []
    criteria += (
        f"labelled {label_polarity.lower()} and scored {predicted_polarity.lower()}"
        for label_polarity, predicted_polarity in selection.polarities
    )
    criteria += (
        f"{column}: {', '.join(group_names)}"
        for column, group_names in selection.where.items()
        if group_names
    )
    criteria += (
        f"{reference or DELETION_MARK} → {hypothesis or DELETION_MARK}"
        for reference, hypothesis in selection.confusions
    )
    return criteria


def render_filter_summary(views: RunViews, records: Sequence[Record]) -> None:
    """Render the count and MAE of the filtered `records`, and a button to clear the selection."""
    total_count, criteria = len(views.run.records), describe_selection(views.selection)
    errors = [error for record in records if (error := record.absolute_error) is not None]
    with st.container(horizontal=True, vertical_alignment="center"):
        render_note(f"{len(records)} of {total_count} rows", "row-count")
        if errors and len(records) < total_count:
            render_note("; ".join([f"Their MAE is {fmean(errors):.3f}", *criteria]), "muted")
        if criteria:
            st.button(
                "Clear the selection", icon=":material/close:", on_click=views.clear_selection
            )


def render_pagination(records: Sequence[Record]) -> Sequence[Record]:
    """Return the selected page of `records`. The session remembers each list's page."""
    page_count = math.ceil(len(records) / ROWS_PER_PAGE)
    if page_count < 2:
        return records
    widget_values = get_session_state().page_state
    key = f"page-{hash(tuple(record.id for record in records))}"

    def store_page() -> None:
        widget_values[key] = st.session_state[key]

    page = st.pagination(
        page_count, default=widget_values.get(key, 1), key=key, on_change=store_page
    )
    return records[(page - 1) * ROWS_PER_PAGE : page * ROWS_PER_PAGE]


def render_rows(
    views: RunViews, records: Sequence[Record], notebook: Notebook, notes: Mapping[str, Note]
) -> None:
    """Render one page of `records`, above the pagination control."""
    rows_container = st.container()
    if not records:
        render_note("No row matches. Clear the search, the filters or the selection.")
    page_records = render_pagination(records)
    if comparison := views.comparison:
        pairs_by_id = index_pairs_by_id(comparison)
        rows = [
            tables.CaseStudyRow.from_pair(pairs_by_id[record.id], comparison.titles)
            for record in page_records
        ]
    else:
        rows = [tables.CaseStudyRow.from_record(record) for record in page_records]
    with rows_container:
        for row in rows:
            record_list.render_record(row, views.run, notebook, notes.get(row.record.key, Note()))


def render_page() -> None:
    """Render the run selector, the selected tab and the rows."""
    layout.render_page_header(
        "Error analysis",
        "Where the scores go wrong, and why. Select in a figure to filter the rows.",
    )
    with st.container(border=True):
        selected = render_run_selector()
    if not selected:
        return
    run, comparison = selected
    if run.failures:
        render_failures(run)
    if not run.records:
        return

    views = RunViews(run, comparison)
    render_methodology(views)
    tab_renderers = {
        "Overview": views.render_overview,
        "Causes": views.render_causes,
        "Slices": views.render_slices,
        "Confusions": views.render_confusions,
    }
    tab = render_choice("View", [*tab_renderers, EXPORT_TAB], "view", label_visibility="collapsed")
    tab_container = st.container()
    if tab != EXPORT_TAB:
        with tab_container:
            tab_renderers[tab]()

    st.subheader("Rows", anchor=False, divider="gray")
    notebook = record_list.open_notebook(run)
    notes = notebook.read(run.records)
    records = render_filters(views, notes)
    render_filter_summary(views, records)
    if tab == EXPORT_TAB:  # It depends on the filters, which are below it on the page.
        with tab_container:
            views.render_export(records)
    render_rows(views, records, notebook, notes)
    record_list.render_notes_export_and_import(run, records, notebook)


render_page()
