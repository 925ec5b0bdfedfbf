"""The control that fine-tunes a checkpoint on an uploaded table. It is for local sessions only."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from mswohhf.core.analysis import Failure
from mswohhf.core.errors import InputError
from mswohhf.figures.markup import html_macros
from mswohhf.media.items import Item
from mswohhf.training.adaptation import adapt
from mswohhf.ui import layout, saved_runs, service
from mswohhf.ui.controls import render_note
from mswohhf.ui.job_queue import JobKey
from mswohhf.ui.session_state import get_session_state
from mswohhf.workbench import tables
from mswohhf.workbench.run import Run


@dataclass
class _TrainingState:
    output_directory: Path | None = None
    """Identifies the rows for which the user has requested training."""


def render_training_button(run: Run, items: Sequence[Item | Failure]) -> None:
    """Render the training button or, after a click, the progress and the evaluation.

    Nothing is rendered unless the session is local and every item is valid and labeled.

    Args:
        run: The analysis of `items`, which determines the checkpoint's directory.
        items: The rows to train on.
    """
    labeled_items = [item for item in items if isinstance(item, Item) and item.label is not None]
    if not layout.is_local_session() or len(labeled_items) < len(items):
        return
    state = get_session_state().get_feature_state(_TrainingState)
    output_directory = _build_checkpoint_path(run)

    def request_training() -> None:
        state.output_directory = output_directory

    if state.output_directory != output_directory:
        st.button(
            "Train on these rows",
            help="It holds out a fifth of the speakers, and compares before and after on them.",
            on_click=request_training,
        )
        return
    try:
        (result,) = service.run_job_with_progress(
            JobKey("training", output_directory, is_batch=True),
            lambda _: [adapt(labeled_items, output_directory)],
            1,
            "Training, which takes some seconds for each clip",
            requires_audio=True,
        )
    except InputError as error:
        render_note(str(error), "error-message")
        return
    if not result:
        return
    render_note(f"{result} To use it, start the app with MSWOHHF_CHECKPOINT={output_directory}")
    if result.comparison:
        render_note(tables.describe_methodology(result.comparison), "muted")
        st.html(html_macros.render_table(tables.build_metrics_table(result.comparison)))


def _build_checkpoint_path(run: Run) -> Path:
    """Return a directory whose name depends on the inputs, labels and speakers of the rows."""
    rows = repr([(record.cache_key, record.label, record.speaker) for record in run.records])
    stem = saved_runs.build_file_stem(run.name, content=rows.encode())
    return saved_runs.get_session_runs_directory() / f"{stem}-checkpoint"
