"""Conversion of a run's record into the session's current request, for the single-clip pages."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from mswohhf.core.analysis import Analysis
from mswohhf.core.config import get_limits
from mswohhf.core.errors import CheckpointError, InputError
from mswohhf.core.segment import SAMPLE_RATE
from mswohhf.media.playback import encode_wav
from mswohhf.models.checkpoint import Checkpoint, list_shipped_checkpoints
from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.ui import layout, service
from mswohhf.ui.examples import get_example, load_examples_run
from mswohhf.workbench.analysis_bundle import AnalysisBundle
from mswohhf.workbench.records import Record
from mswohhf.workbench.run import Run
from mswohhf.workbench.run_builder import compute_checkpoint_hash


def can_open_records(run: Run) -> bool:
    """Test whether `run` stores its analyses, or has a checkpoint that can recompute them."""
    return run.read_serialized_analysis is not None or _find_run_checkpoint(run) is not None


def build_record_request(record: Record, run: Run) -> tuple[AnalysisRequest, AnalysisBundle | None]:
    """Build the request that reproduces `record`.

    Returns:
        The request, and its stored result. The result is None for a bundled example, which has its
        own cache, and if `run` stores only scores.

    Raises:
        InputError: If the stored audio is longer than the limit on a clip.
    """
    if run.read_serialized_analysis is load_examples_run().read_serialized_analysis:
        return replace(get_example(record.id).to_request(), asr=record.recognizer), None
    checkpoint = _find_run_checkpoint(run)
    is_app_checkpoint = checkpoint == service.get_analyzer().checkpoint.name
    request = AnalysisRequest(
        record.id,
        text=record.hypothesis,
        reference=record.reference,
        checkpoint=None if is_app_checkpoint else checkpoint,
    )
    if not run.read_serialized_analysis:
        return request, None
    bundle = run.load_bundle(record)
    if media := _reconstruct_wav(bundle.analysis):
        given_text = None if bundle.analysis.recogniser else record.hypothesis or None
        request = replace(request, media=media, text=given_text, asr=record.recognizer)
    title = f"{record.id}, as saved by {run.settings}"
    if not checkpoint:
        title += ". Changes are scored by the app's checkpoint"
    return replace(request, title=title, name=record.file or record.id), bundle


def _find_run_checkpoint(run: Run) -> str | None:
    """Return the name of an available checkpoint that matches the run's hash, or None.

    A run is untrusted input and must not select the path that a server reads. Unless the session
    is local, only the app's checkpoint and the shipped ones are considered.
    """
    has_analyses = run.read_serialized_analysis is not None
    candidates = [service.get_analyzer().checkpoint.name] if has_analyses else []
    is_shipped = run.settings.checkpoint in list_shipped_checkpoints()
    if is_shipped or (has_analyses and layout.is_local_session()):
        candidates.append(run.settings.checkpoint)
    for name in candidates:
        with suppress(CheckpointError):
            actual_hash = compute_checkpoint_hash(Checkpoint.open(name))
            if run.settings.checkpoint_sha256 in ("", actual_hash):
                return name
    return None


def _reconstruct_wav(analysis: Analysis) -> bytes | None:
    """Join the stored utterances into a WAV file, with silence between them.

    The file starts at the first utterance. The result is None if `analysis` has no audio.
    """
    utterances = [audio for segment in analysis.segments if (audio := segment.source.acoustics)]
    if not utterances:
        return None
    start_seconds, max_seconds = utterances[0].start, get_limits().max_seconds
    duration = utterances[-1].end - start_seconds
    if not 0 <= duration <= max_seconds + 1:
        raise InputError(
            f"The clip of row '{analysis.id}' spans {duration:,.0f} s, outside the range of 0 to "
            f"{max_seconds:,} s that this server accepts. Open a shorter row."
        )
    waveform = np.zeros(round(duration * SAMPLE_RATE), np.float32)
    for utterance in utterances:
        start_sample = round((utterance.start - start_seconds) * SAMPLE_RATE)
        destination = waveform[start_sample:][: len(utterance.waveform)]
        destination[:] = utterance.waveform[: len(destination)]
    return encode_wav(waveform)
