"""The rows of the Error analysis page: aligned transcripts, notes, and links to other pages."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mswohhf.core.errors import MswohhfError
from mswohhf.core.paths import get_notes_path
from mswohhf.figures.markup import html_macros
from mswohhf.ui import layout
from mswohhf.ui.controls import bind_widget, render_download_button, render_menu, render_note
from mswohhf.ui.lesson_state import get_lesson_state
from mswohhf.ui.record_requests import build_record_request, can_open_records
from mswohhf.ui.session_state import get_session_state
from mswohhf.workbench.notes import Note, Notebook
from mswohhf.workbench.records import Record
from mswohhf.workbench.run import Run
from mswohhf.workbench.tables import CaseStudyRow

_SCROLL_SCRIPT = Path(__file__).with_name("scroll_to_row.js").read_text("utf-8")


@dataclass
class _RecordListState:
    opened_record_id: str | None = None
    """The record that was last opened on another page. The list scrolls back to it."""
    scroll_request_id: str = ""
    """Changes whenever a record is opened, so that the list scrolls once and not on each rerun."""
    case_study_ids_by_run: dict[str, list[str]] = field(default_factory=dict)
    import_summary: str | None = None
    """The outcome of a successful import of notes. It is shown once."""
    import_error: str | None = None
    """The outcome of a failed import of notes. It is shown once."""


def open_notebook(run: Run) -> Notebook:
    """Open the notes on `run`. Unless the session is local, they are private and temporary."""
    if layout.is_local_session():
        return Notebook(get_notes_path(), run.name)
    return Notebook(get_session_state().temporary_directory / "notes.sqlite", run.name)


def get_case_study_ids(run: Run) -> list[str]:
    """Return the session's mutable list of the IDs marked as case studies, in the order marked."""
    return _get_list_state().case_study_ids_by_run.setdefault(run.name, [])


def render_record(row: CaseStudyRow, run: Run, notebook: Notebook, note: Note) -> None:
    """Render one row of `run`, with its `note` and the controls to annotate, open and mark it."""
    state, record = _get_list_state(), row.record
    was_opened = state.opened_record_id == record.id
    with st.container(border=True, key="opened_row" if was_opened else None):
        transcript_column, actions_column = st.columns([5, 1])
        transcript_column.html(html_macros.render_case(row, note))
        with actions_column, st.container(horizontal=True, gap="xsmall"):
            render_menu(
                "Note",
                f"notes-{record.key}",
                partial(_render_note_editor, record, notebook, note),
                icon=":material/edit_note:",
                width="stretch",
            )
            render_menu(
                "Open",
                f"open-{record.id}",
                partial(_render_open_menu, record, run),
                icon=":material/open_in_new:",
                width="stretch",
            )
            _render_case_study_checkbox(record, run)
        if was_opened:
            layout.inject_script(
                _SCROLL_SCRIPT, "scroll", SCROLL_REQUEST_ID=state.scroll_request_id
            )


def render_notes_export_and_import(
    run: Run, filtered_records: Sequence[Record], notebook: Notebook
) -> None:
    """Render the controls that export rows with their notes as CSV, and that import notes."""
    state = _get_list_state()

    def import_notes() -> None:
        file: UploadedFile | None = st.session_state["notes_file"]
        if file:
            try:
                state.import_summary = str(notebook.import_table(file.getvalue(), run.records))
            except MswohhfError as error:
                state.import_error = f"{error} Nothing was imported."

    with st.container(horizontal=True):
        render_download_button(
            "Export all rows",
            partial(notebook.export, run.records, include_unmatched=True),
            "rows.csv",
        )
        if 0 < len(filtered_records) < len(run.records):
            render_download_button(
                f"Export these {len(filtered_records)}",
                partial(notebook.export, filtered_records),
                "rows.csv",
            )
        with st.popover("Import notes", icon=":material/upload:"):
            st.file_uploader(
                "A table with id, tags and note", key="notes_file", on_change=import_notes
            )
    if state.import_error:
        render_note(state.import_error, "error-message")
    elif state.import_summary:
        render_note(state.import_summary)
    state.import_summary = state.import_error = None
    st.caption(
        "Tags and notes are kept on this machine, and are in the export."
        if layout.is_local_session()
        else "On this server your tags and notes last only for this visit. Export to keep them."
    )


def _get_list_state() -> _RecordListState:
    return get_session_state().get_feature_state(_RecordListState)


def _render_case_study_checkbox(record: Record, run: Run) -> None:
    case_study_ids = get_case_study_ids(run)

    def mark_record(is_marked: bool) -> None:
        if record.id in case_study_ids:
            case_study_ids.remove(record.id)
        if is_marked:
            case_study_ids.append(record.id)

    binding = bind_widget(f"case-{record.id}", record.id in case_study_ids, mark_record)
    st.checkbox("Case study", **binding)


def _render_note_editor(record: Record, notebook: Notebook, note: Note) -> None:
    # The keys depend on the stored note, so that the form is reset when that changes.
    key_suffix = f"{record.key}-{hash(note)}"
    tags_key, text_key = f"tags-{key_suffix}", f"note-{key_suffix}"

    def save_note() -> None:
        edited_note = Note.parse(st.session_state[tags_key], st.session_state[text_key])
        try:
            notebook.edit(record.key, note, edited_note)
        except MswohhfError as error:
            get_session_state().pending_error = f"{error} Your note was: {edited_note.text}"

    with st.form(f"form-{key_suffix}", border=False):
        st.text_input("Tags, separated by commas", ", ".join(note.tags), key=tags_key)
        st.text_area("Note", note.text, key=text_key)
        st.form_submit_button("Save", type="primary", on_click=save_note)


def _render_open_menu(record: Record, run: Run) -> None:
    if not can_open_records(run):
        render_note(
            f"The {run.settings.checkpoint} checkpoint is not shipped, so only its scores are here."
        )
        return
    page_names = ("analyze", "inside", "classroom") if record.file else ("analyze", "inside")
    for page_name in page_names:
        label = f"Open in {layout.PAGE_TITLES[page_name]}"
        if st.button(label, key=f"{page_name}-{record.id}", type="tertiary"):
            _open_record(record, run, page_name)


def _open_record(record: Record, run: Run, page_name: str) -> None:
    """Make `record` the current request, and switch to the page `page_name`."""
    session, state = get_session_state(), _get_list_state()
    session.set_request_and_reset_edits(*build_record_request(record, run))
    session.opened_row = CaseStudyRow.from_record(record)
    state.opened_record_id, state.scroll_request_id = record.id, secrets.token_hex(4)
    if page_name == "classroom":
        lesson_state = get_lesson_state()
        lesson_state.lesson_name, lesson_state.step_index = None, 0
    st.switch_page(layout.build_page(page_name))
