"""Selection of the run that the Error analysis page shows, and of a run to compare it with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Self

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mswohhf.core.errors import InputError, ResourceUnavailableError, RunFileError
from mswohhf.core.segment import RecognizerName
from mswohhf.media.items import Item
from mswohhf.ui import layout, saved_runs, service, uploads
from mswohhf.ui.controls import persist_widget, render_choice, render_note
from mswohhf.ui.examples import get_examples, load_examples_run
from mswohhf.ui.session_state import get_session_state
from mswohhf.ui.training import render_training_button
from mswohhf.ui.widgets import get_recognizer_title, render_custom_recognizer_input
from mswohhf.workbench.comparison import Comparison, compare
from mswohhf.workbench.run import Run
from mswohhf.workbench.run_file import SQLITE_MAGIC, RunMetadata, read_run_metadata
from mswohhf.workbench.sources import get_shipped_predictions, import_score_table, load_shipped_run

type _RunLoaders = dict[str, Callable[[], Run]]
"""Functions that load or compute a run, by the run's label in a selector."""

_DATA_SOURCE_KEY = "data"
_SAVED_RUN_KEY = "saved_run"
_BATCH_ASR_KEY = "batch_asr"
_SAVED_RUNS_OPTION = "Saved runs"
_IMPORT_OPTION = "A file of scores, or a saved run"
_DEFAULT_ASR = "wav2vec2"
"""Its WER is high enough to give errors to study."""


@dataclass(frozen=True)
class _RunChoice:
    """The selected run, among runs that have the same rows and can be compared with it."""

    label: str
    loaders: _RunLoaders


@dataclass(frozen=True)
class _ImportedFile:
    """An uploaded table of scores or saved run, to compare with."""

    name: str
    content: bytes

    def load_run(self) -> Run:
        if self.content.startswith(SQLITE_MAGIC):
            path = saved_runs.store_uploaded_run(self.name, self.content)
            return saved_runs.load_run_cached(path)
        return import_score_table(self.name, self.content)


@dataclass(frozen=True)
class _SavedRun:
    """A file in the session's runs directory."""

    path: Path
    label: str
    metadata: RunMetadata | None
    """None if the file is corrupt."""

    @classmethod
    def from_path(cls, path: Path) -> Self:
        try:
            metadata = read_run_metadata(path)
        except RunFileError:
            return cls(path, f"{path.name}, which is damaged", None)
        modified = datetime.fromtimestamp(path.stat().st_mtime).strftime("%d %b %Y, %H:%M")
        summary = f"{metadata.name}: {metadata.row_count:,} rows, {metadata.settings}"
        return cls(path, f"{summary} ({modified}, {path.stem[-4:]})", metadata)

    @property
    def labels_by_recognizer(self) -> dict[RecognizerName, str]:
        """The label of each recognizer's rows. Empty unless the run has several recognizers."""
        recognizers = self.metadata.settings.recognizers if self.metadata else ()
        if len(recognizers) < 2:
            return {}
        return {asr: f"{asr} in {self.label}" for asr in recognizers}

    def build_loaders(self) -> _RunLoaders:
        """Return a loader for each recognizer's rows."""
        load_run = partial(saved_runs.load_run_cached, self.path)

        def load_recognizer_run(asr: RecognizerName) -> Run:
            return load_run().of(asr)

        loaders: _RunLoaders = {
            label: partial(load_recognizer_run, asr)
            for asr, label in self.labels_by_recognizer.items()
        }
        return loaders or {self.label: load_run}


@dataclass
class _SelectorState:
    mosi_error: str | None = None
    """Why MOSI could not be downloaded. It is not retried, because every rerun would block."""
    last_valid_batch_asr: RecognizerName = _DEFAULT_ASR
    """Restored if the selected recognizer is unavailable."""
    imported_file: _ImportedFile | None = None


def render_run_selector() -> tuple[Run, Comparison | None] | None:
    """Render the selectors for the data source, the run and the comparison.

    Returns:
        The selected run, and its comparison if one is selected. None if there is no run yet.
    """
    renderers = {
        "MOSI test sets": _select_mosi_run,
        "Bundled examples": _select_example_run,
        "Your own": _select_uploaded_run,
        _SAVED_RUNS_OPTION: _select_saved_run,
    }
    choice = renderers[render_choice("Data", [*renderers], _DATA_SOURCE_KEY)]()
    session = get_session_state()
    if error_message := session.pending_error:
        session.pending_error = None
        render_note(error_message, "error-message")
    if not choice:
        return None
    run = choice.loaders[choice.label]()
    comparison_loaders = choice.loaders | _build_saved_run_loaders(run.name)
    del comparison_loaders[choice.label]
    return run, _select_comparison(run, comparison_loaders)


def _get_selector_state() -> _SelectorState:
    return get_session_state().get_feature_state(_SelectorState)


def _select_mosi_run() -> _RunChoice:
    """Select shipped predictions, or fall back to the examples if MOSI cannot be downloaded."""
    state = _get_selector_state()
    loaders: _RunLoaders = {
        f"{evaluation.name}; {evaluation.checkpoint} checkpoint, MSWOM {evaluation.mswom}": partial(
            load_shipped_run, name
        )
        for name, evaluation in get_shipped_predictions().items()
    }
    default_label = next(iter(loaders))
    if state.mosi_error is None:
        try:
            loaders[default_label]()
        except ResourceUnavailableError as error:
            state.mosi_error = str(error)
    if state.mosi_error is not None:
        render_note(f"MOSI is not to be had, so these are the bundled examples. {state.mosi_error}")
        return _select_example_run()
    label = st.selectbox("Predictions", loaders, **persist_widget("run", default_label, loaders))
    return _RunChoice(label, loaders)


@cache
def _load_example_run(asr: RecognizerName) -> Run:
    """Load the results of `asr` on the bundled examples, without the contrast examples."""
    run = load_examples_run().of(asr)
    example_files = {example.file for example in get_examples()}
    examples_run = run.only(record for record in run.records if record.id in example_files)
    return replace(examples_run, title=get_recognizer_title(asr))


def _select_example_run() -> _RunChoice:
    loaders: _RunLoaders = {
        get_recognizer_title(asr): partial(_load_example_run, asr)
        for asr in load_examples_run().settings.recognizers
    }
    default_label = get_recognizer_title(_DEFAULT_ASR)
    label = render_choice("Recogniser for clips", [*loaders], "example_asr", default_label)
    st.caption("The examples are synthetic speech, and model-labelled.")
    return _RunChoice(label, loaders)


def _select_uploaded_run() -> _RunChoice | None:
    """Analyze the uploads. If the recognizer is unavailable, revert to the last valid one."""
    session, state = get_session_state(), _get_selector_state()

    def select_recognizer(name: RecognizerName) -> None:
        if name not in service.list_builtin_recognizers():
            session.custom_recognizer = name
        session.page_state[_BATCH_ASR_KEY] = name

    with st.container(horizontal=True, vertical_alignment="bottom"):
        titles = service.list_session_recognizers()
        asr: RecognizerName = render_choice(
            "Recogniser for clips", [*titles], _BATCH_ASR_KEY, _DEFAULT_ASR, format_func=titles.get
        )
        render_custom_recognizer_input(select_recognizer)
    if not (files := uploads.render_uploader(_show_saved_run)):
        render_note(
            "Upload something to begin. A table has a text or a file column, and may have id, "
            "label (from -3 to 3), reference (the true transcript), start, end, speaker and more."
        )
        return None
    try:
        run = uploads.analyze_uploads(files, asr)
    except ResourceUnavailableError as error:
        if asr == state.last_valid_batch_asr:
            raise
        session.page_state[_BATCH_ASR_KEY] = state.last_valid_batch_asr
        session.pending_error = str(error)
        if asr == session.custom_recognizer:
            session.custom_recognizer = None
        st.rerun()
    state.last_valid_batch_asr = asr
    items = uploads.get_upload_items(files)
    render_training_button(run, items)
    uses_asr = any(isinstance(item, Item) and item.file and item.text is None for item in items)
    loaders: _RunLoaders = {
        titles[recognizer]: partial(uploads.analyze_uploads, files, recognizer)
        for recognizer in (titles if uses_asr else [asr])
    }
    return _RunChoice(titles[asr], loaders)


def _show_saved_run(path: Path) -> None:
    """Set the selectors to the saved run at `path`."""
    get_session_state().page_state.update(
        {_DATA_SOURCE_KEY: _SAVED_RUNS_OPTION, _SAVED_RUN_KEY: path.name}
    )


def _list_saved_runs() -> list[_SavedRun]:
    paths = saved_runs.list_run_files(saved_runs.get_session_runs_directory())
    return [_SavedRun.from_path(path) for path in paths]


def _build_saved_run_loaders(preferred_name: str) -> _RunLoaders:
    """Return loaders for all saved runs, starting with the runs named `preferred_name`."""
    runs = sorted(
        _list_saved_runs(),
        key=lambda run: run.metadata is None or run.metadata.name != preferred_name,
    )
    return {label: loader for run in runs for label, loader in run.build_loaders().items()}


def _select_saved_run() -> _RunChoice | None:
    def store_run() -> None:
        file: UploadedFile | None = st.session_state["run_file"]
        if file:
            try:
                _show_saved_run(saved_runs.store_uploaded_run(file.name, file.getvalue()))
            except InputError as error:
                get_session_state().pending_error = str(error)

    st.file_uploader("Open a run that was saved elsewhere", key="run_file", on_change=store_run)
    retention = "on this machine" if layout.is_local_session() else "only for this visit"
    if not (runs := {run.path.name: run for run in _list_saved_runs()}):
        render_note(f"There are none yet. Every batch that you analyse is kept here, {retention}.")
        return None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        file_name = st.selectbox(
            f"Kept {retention}",
            runs,
            format_func=lambda name: runs[name].label,
            **persist_widget(_SAVED_RUN_KEY, next(iter(runs)), runs),
        )
        saved_run = runs[file_name]
        with st.popover("Delete"):
            delete_run = partial(saved_run.path.unlink, missing_ok=True)
            st.button("Delete this run, and keep its notes", on_click=delete_run)
    if not (labels := saved_run.labels_by_recognizer):
        return _RunChoice(saved_run.label, saved_run.build_loaders())
    binding = persist_widget("saved_asr", next(iter(labels)), labels)
    asr = st.selectbox("Recogniser", labels, **binding)
    return _RunChoice(labels[asr], saved_run.build_loaders())


def _select_comparison(run: Run, loaders: Mapping[str, Callable[[], Run]]) -> Comparison | None:
    """Compare `run` with the selected or imported run. Return None if there is none or it fails."""
    session, options = get_session_state(), [*loaders, _IMPORT_OPTION]
    label = st.selectbox(
        "Compare with",
        options,
        index=None,
        placeholder="Nothing",
        **persist_widget("compare", None, options),
    )
    if label is None:
        return None
    try:
        other_run = loaders[label]() if label in loaders else _select_imported_run()
        if other_run is None:
            return None
        return session.memoize(("comparison", run, other_run), partial(compare, run, other_run))
    except (InputError, ResourceUnavailableError) as error:
        render_note(str(error), "error-message")
        return None


def _select_imported_run() -> Run | None:
    """Render an uploader for a table of scores or a saved run, and load the latest upload."""
    state = _get_selector_state()

    def store_file() -> None:
        file: UploadedFile | None = st.session_state["scores_file"]
        state.imported_file = _ImportedFile(file.name, file.getvalue()) if file else None

    st.file_uploader(
        "A table with id and score columns, or a run", key="scores_file", on_change=store_file
    )
    if not (imported_file := state.imported_file):
        return None
    # The key is a hash, so that the cache does not keep a replaced file in memory.
    return get_session_state().memoize(("imported", hash(imported_file)), imported_file.load_run)
