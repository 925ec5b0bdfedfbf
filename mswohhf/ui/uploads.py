"""A session's uploaded tables and clips, and the runs that are computed from them."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mswohhf.core.analysis import Failure
from mswohhf.core.config import MEGABYTE, get_limits
from mswohhf.core.errors import InputError, RunFileError
from mswohhf.core.segment import RecognizerName
from mswohhf.media.items import Item
from mswohhf.media.upload_bundle import TABLE_SUFFIXES, UploadBundle
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.ui import saved_runs, service
from mswohhf.ui.job_queue import JobKey
from mswohhf.ui.session_state import get_session_state
from mswohhf.workbench.run import Run
from mswohhf.workbench.run_builder import RunBuilder, compute_checkpoint_hash, derive_run_name
from mswohhf.workbench.run_file import SQLITE_MAGIC, load, read_run_metadata

_MAX_REUSED_RUNS = 3


@dataclass(frozen=True)
class Upload:
    """An uploaded file. Two are equal if their names and digests are."""

    name: str
    sha256: str
    content: bytes = field(repr=False, compare=False)

    @property
    def is_table(self) -> bool:
        return self.has_suffix(*TABLE_SUFFIXES)

    def has_suffix(self, *suffixes: str) -> bool:
        """Test whether the name ends with one of the lowercase `suffixes`, ignoring case."""
        return self.name.lower().endswith(suffixes)


@dataclass
class _UploadState:
    """A session's uploads. The widget cannot hold them, because a page change resets it."""

    uploads_by_file_id: dict[str, Upload] = field(default_factory=dict)
    widget_file_ids: set[str] = field(default_factory=set)
    """The files that the widget held when it was last rendered."""
    clear_count: int = 0
    """A part of the widget's key, because only a new key empties the widget."""
    parsed_uploads: list[Upload] | None = None
    """The uploads from which `items` was built."""
    items: list[Item | Failure] = field(default_factory=list)
    run_paths_by_asr: dict[RecognizerName, Path] = field(default_factory=dict)
    """The latest run that this session computed with each recognizer."""


def render_uploader(on_run_stored: Callable[[Path], None]) -> list[Upload]:
    """Render the file uploader, and return the batch. New files are added to the earlier ones.

    Args:
        on_run_stored: Receives the path of an uploaded run, which is saved instead of being added
            to the batch.
    """
    state = _get_upload_state()
    widget_key = f"batch-{state.clear_count}"

    def synchronize_uploads() -> None:
        files: list[UploadedFile] = st.session_state[widget_key]
        for removed_file_id in state.widget_file_ids - {file.file_id for file in files}:
            state.uploads_by_file_id.pop(removed_file_id, None)
        for file in files:
            if file.file_id in state.widget_file_ids:
                continue
            content = file.getvalue()
            try:
                if content.startswith(SQLITE_MAGIC) or file.name.endswith(saved_runs.RUN_SUFFIX):
                    on_run_stored(saved_runs.store_uploaded_run(file.name, content))
                else:
                    _add_upload(state, file.file_id, file.name, content)
            except InputError as error:
                get_session_state().pending_error = str(error)

    def clear_uploads() -> None:
        state.uploads_by_file_id.clear()
        state.clear_count += 1

    widget_files = st.file_uploader(
        "A table, clips, a table with the clips that it names, or a zip of those",
        accept_multiple_files=True,
        key=widget_key,
        on_change=synchronize_uploads,
    )
    state.widget_file_ids = {file.file_id for file in widget_files}
    uploads = _select_batch([*state.uploads_by_file_id.values()])
    if uploads:
        st.button(f"Clear these files ({len(uploads)})", type="tertiary", on_click=clear_uploads)
    return uploads


def get_upload_items(uploads: list[Upload]) -> list[Item | Failure]:
    """Return the rows that `uploads` define. The latest result is cached for the session."""
    state = _get_upload_state()
    if state.parsed_uploads != uploads:
        bundle = UploadBundle()
        for upload in uploads:
            bundle.add_file(upload.name, upload.content)
        state.items, state.parsed_uploads = bundle.build_items(), uploads
    return state.items


def analyze_uploads(uploads: list[Upload], asr: RecognizerName) -> Run:
    """Analyze `uploads` with a progress display, and save the run in the session's directory.

    Rows that an earlier run contains are reused instead of being analyzed again.
    """
    session, run_paths_by_asr = get_session_state(), _get_upload_state().run_paths_by_asr
    items, runs_directory = get_upload_items(uploads), saved_runs.get_session_runs_directory()
    valid_items = [item for item in items if isinstance(item, Item)]
    has_table = any(item.table_name for item in valid_items)
    run_name = derive_run_name([], items) if has_table else "Uploaded clips"
    identity = repr((uploads, asr, compute_checkpoint_hash(service.get_analyzer().checkpoint)))
    stem = saved_runs.build_file_stem(run_name, asr, content=identity.encode())
    run_path = runs_directory / f"{stem}{saved_runs.RUN_SUFFIX}"

    def build_run(analyzer: Analyzer) -> Iterator[None]:
        input_hashes = {
            upload.name: upload.sha256
            for upload in uploads
            if upload.is_table or upload.has_suffix(".zip")
        }
        reusable_runs = _load_reusable_runs(
            runs_directory, run_name, asr, run_paths_by_asr.get(asr)
        )
        builder = RunBuilder(analyzer, items, run_name, [asr], input_hashes=input_hashes)
        unfinished_directory = runs_directory / "unfinished"
        # Only progress is yielded, because the job keeps its results in memory.
        for _ in builder.run_and_save(run_path, unfinished_directory, [*reusable_runs.values()]):
            yield None
        # Delete a superseded run. Otherwise, adding files one at a time leaves a run for each.
        previous_path = run_paths_by_asr.get(asr)
        if (
            previous_path in reusable_runs
            and previous_path != run_path
            and _is_subset_run(reusable_runs[previous_path], load(run_path))
        ):
            with suppress(OSError):
                previous_path.unlink()
        run_paths_by_asr[asr] = run_path

    job_key = JobKey("batch", run_path, is_batch=True)
    if not run_path.exists() and job_key in session.jobs and session.jobs[job_key].is_finished:
        # The job's output has been deleted, so it must run again.
        session.discard_jobs(lambda key: key == job_key)
    if run_paths_by_asr.get(asr) != run_path or not run_path.exists():
        session.discard_jobs(lambda key: key.is_batch and key != job_key)
        has_clips = any(item.file for item in valid_items)
        service.run_job_with_progress(
            job_key, build_run, len(items), "Scoring", requires_audio=has_clips
        )
    return saved_runs.load_run_cached(run_path)


def _get_upload_state() -> _UploadState:
    return get_session_state().get_feature_state(_UploadState)


def _add_upload(state: _UploadState, file_id: str, file_name: str, content: bytes) -> None:
    """Store a file, or raise `InputError` if the uploads would exceed `max_bytes` in total."""
    uploads, max_bytes = state.uploads_by_file_id, get_limits().max_bytes
    total_bytes = len(content) + sum(len(upload.content) for upload in uploads.values())
    if total_bytes > max_bytes:
        raise InputError(
            f"With {file_name}, the uploaded files total {total_bytes / MEGABYTE:,.1f} MB, over "
            f"the limit of {max_bytes // MEGABYTE} MB. Clear the files, and upload fewer at a time."
        )
    uploads[file_id] = Upload(file_name, hashlib.sha256(content).hexdigest(), content)


def _select_batch(uploads: list[Upload]) -> list[Upload]:
    """Select the distinct clips and zips, and the latest table.

    A later table is either an edit of the earlier one or a new data set, so it replaces it. A .txt
    file is selected only if there is no other table.
    """
    tables = [upload for upload in uploads if upload.is_table]
    preferred_tables = [table for table in tables if not table.has_suffix(".txt")] or tables
    other_uploads = dict.fromkeys(upload for upload in uploads if not upload.is_table)
    return [*other_uploads, *preferred_tables[-1:]]


def _load_reusable_runs(
    directory: Path, run_name: str, asr: RecognizerName, previous_path: Path | None
) -> dict[Path, Run]:
    """Load the run at `previous_path`, then the latest runs that have `run_name` and `asr`."""
    runs: dict[Path, Run] = {}
    paths = sorted(saved_runs.list_run_files(directory), key=lambda path: path != previous_path)
    for path in paths:
        with suppress(RunFileError):
            metadata = read_run_metadata(path)
            is_match = metadata.name == run_name and asr in metadata.settings.recognizers
            if is_match or path == previous_path:
                runs[path] = load(path)
        if len(runs) == _MAX_REUSED_RUNS:
            break
    return runs


def _is_subset_run(subset: Run, superset: Run) -> bool:
    """Test whether `superset` has the settings of `subset`, and all of its records."""
    if subset.settings != superset.settings:
        return False
    return {*map(repr, subset.records)} <= {*map(repr, superset.records)}
