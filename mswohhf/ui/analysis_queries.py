"""The results that pages show for a request: stored ones if they exist, otherwise a job's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

import streamlit as st

from mswohhf.asr.recognizers import RECOGNIZERS
from mswohhf.core.analysis import Analysis, Effects, MethodComparison, Revision
from mswohhf.core.errors import InputError, MswohhfError, NoEnglishWordsError
from mswohhf.media.container import probe_media
from mswohhf.media.degradation import NO_DEGRADATION
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.ui import service
from mswohhf.ui.examples import get_example, load_examples_run
from mswohhf.ui.job_queue import JobKey
from mswohhf.ui.session_state import EditState, UserSessionState, get_session_state
from mswohhf.workbench.analysis_bundle import AnalysisBundle
from mswohhf.workbench.diagnostic_scores import compute_reference_scores
from mswohhf.workbench.records import Record
from mswohhf.workbench.run_builder import compute_checkpoint_hash

# Results for the examples are cached across sessions, since a whole class opens the same ones.
_analyze_example_cached = lru_cache(maxsize=32)(AnalysisRequest.run_analysis)


@cache
def examples_are_current() -> bool:
    """Return whether the examples' stored results come from the checkpoint that the app runs."""
    checkpoint_hash = compute_checkpoint_hash(service.get_analyzer().checkpoint)
    return load_examples_run().settings.checkpoint_sha256 == checkpoint_hash


def validate_recognizer_allowed(request: AnalysisRequest) -> None:
    """Check that the request's recognizer is built in, or was entered in this session.

    An uploaded run names a recognizer too, and must not determine what the server downloads.

    Raises:
        InputError: The request needs any other recognizer.
    """
    allowed_recognizers = {*RECOGNIZERS, *get_session_state().allowed_custom_recognizers}
    if request.text is None and request.asr not in allowed_recognizers:
        raise InputError(
            f"The recognizer {request.asr!r} is not built in. To run it here, enter its name under "
            "Another model, or choose another recognizer."
        )


def get_original_analysis(request: AnalysisRequest) -> Analysis:
    """Return the analysis of `request` without the user's edits, showing progress if it runs."""
    if stored_result := _find_stored_result(request):
        return stored_result.analysis
    validate_recognizer_allowed(request)
    key, has_media = JobKey("analysis", request.cache_key), request.media is not None
    if has_media and key not in get_session_state().jobs:
        # Reject a clip that exceeds a limit now, without waiting for the models or the queue.
        with request.open_temporary_file() as file:
            probe_media(file)
    base_request = replace(request, asr="whisper", degradation=NO_DEGRADATION)
    is_example = base_request.cache_key in _get_example_records()
    analyze = _analyze_example_cached if is_example else AnalysisRequest.run_analysis
    # A reference that the user typed must not stay in the cache that all sessions share.
    job = partial(analyze, replace(request, reference=None, title=None))
    label = "Listening" if has_media else "Reading"
    return _run_job(request, key, job, label, requires_audio=has_media)


def get_revised_analysis(
    request: AnalysisRequest, revision: Revision, *, with_features: bool = False
) -> Analysis:
    """Return the analysis of `request` with `revision` applied.

    Args:
        with_features: Whether to recompute the features that a stored result omits, even if
            `revision` changes nothing.
    """
    original = get_original_analysis(request)
    if _is_no_op(revision, original):
        return _get_analysis_with_features(request) if with_features else original
    job = partial(Analyzer.revise, analysis=_get_analysis_with_features(request), revision=revision)
    key = JobKey("revision", (request.cache_key, repr(revision)))
    return _run_job(request, key, job, "Scoring")


def get_current_analysis() -> Analysis:
    """Return the analysis of the session's request, with its edits applied.

    If a new recognizer, transcript or edit is rejected, the session reverts to the last valid one,
    and the page reruns with the error in its banner.
    """
    state = get_session_state()
    request, edit_state = state.request, state.edit_state
    _analyze_or_revert_request(state, request)
    try:
        analysis = get_revised_analysis(request, edit_state.revision)
    except MswohhfError as error:
        if edit_state.revision == edit_state.last_valid_revision:
            raise
        edit_state.revert_revision()
        state.pending_error = f"{error} That change was not made."
        st.rerun()
    edit_state.last_valid_revision = edit_state.revision
    return analysis


def get_current_analysis_or_none() -> Analysis | None:
    """Call `get_current_analysis`, but return None if a degradation left no recognizable words.

    That is a valid outcome of degrading a clip, whereas a clean clip without words is an error.
    """
    try:
        return get_current_analysis()
    except NoEnglishWordsError:
        if get_session_state().request.degradation == NO_DEGRADATION:
            raise
        return None


def get_method_comparisons(
    segment_index: int, revision: Revision | None = None
) -> Sequence[MethodComparison]:
    """Compare the correction methods on each doubt of a segment of the session's request.

    Args:
        revision: None uses the session's edits.
    """
    state = get_session_state()
    request, revision = state.request, revision or state.edit_state.revision
    stored_result = _find_unrevised_result(request, revision)
    if stored_result and stored_result.method_comparisons:
        return stored_result.method_comparisons[segment_index]
    analysis = get_revised_analysis(request, revision, with_features=True)
    job = partial(Analyzer.ladders, analysis=analysis, segment=segment_index)
    key = JobKey("method_comparisons", (request.cache_key, repr(revision), segment_index))
    return _run_job(request, key, job, "Trying each method")


def get_effects(segment_index: int, *, words: bool = False) -> Effects:
    """Return the ablation effects for a segment of the session's request, with its edits applied.

    Args:
        words: Whether to ablate each word too, which runs the model once per word.
    """
    state = get_session_state()
    request, revision = state.request, state.edit_state.revision
    stored_result = _find_unrevised_result(request, revision)
    if stored_result and stored_result.effects:
        return stored_result.effects[segment_index]
    analysis = get_revised_analysis(request, revision, with_features=True)
    job = partial(Analyzer.effects, analysis=analysis, segment=segment_index, words=words)
    key = JobKey("effects", (request.cache_key, repr(revision), segment_index, words))
    return _run_job(request, key, job, "Measuring what each part adds")


def get_reference_score(request: AnalysisRequest) -> float | None:
    """Score the reference transcript with the clip's audio and video. It is None without one."""
    record = _get_example_records().get(request.cache_key)
    if record and record.reference == request.reference:
        return record.reference_score
    if not request.reference:
        return None
    pairs = [(_get_analysis_with_features(request), request.reference)]
    key = JobKey("reference_score", (request.cache_key, request.reference))
    return _run_job(
        request, key, lambda analyzer: compute_reference_scores(analyzer, pairs)[0], "Scoring"
    )


@dataclass(frozen=True)
class DownloadSource:
    """Computes what the page shows at the time of a download, which may be just after an edit.

    A download runs outside any page, where there is no session state, so this holds its inputs.
    """

    original: Analysis
    stored_result: AnalysisBundle | None
    edit_state: EditState
    """The session's own object, so that later edits are visible here."""
    checkpoint: str | None

    def compute_analysis(self) -> Analysis:
        """Apply the latest revision, or the last valid one if that is rejected."""
        revision = self.edit_state.revision
        if _is_no_op(revision, self.original):
            return self.original
        try:
            return self._apply_revision(revision)
        except InputError:
            return self._apply_revision(self.edit_state.last_valid_revision)

    def compute_effects(self, analysis: Analysis, segment_index: int) -> Effects:
        """Return the ablation effects for a segment of a result of `compute_analysis`."""
        if analysis is self.original and self.stored_result and self.stored_result.effects:
            return self.stored_result.effects[segment_index]
        job = partial(Analyzer.effects, analysis=analysis, segment=segment_index, words=False)
        return service.run_blocking_job(job, self.checkpoint)

    def _apply_revision(self, revision: Revision) -> Analysis:
        job = partial(Analyzer.revise, analysis=self.original, revision=revision)
        return service.run_blocking_job(job, self.checkpoint)


def capture_download_source() -> DownloadSource:
    """Capture the session's request, for use after the page's script has finished."""
    state = get_session_state()
    request, edit_state = state.request, state.edit_state
    return DownloadSource(
        get_original_analysis(request), _find_stored_result(request), edit_state, request.checkpoint
    )


@cache
def _get_example_records() -> dict[int, Record]:
    """Index the examples' stored records by `AnalysisRequest.cache_key`."""
    records = load_examples_run().records if examples_are_current() else ()
    return {
        replace(get_example(record.id).to_request(), asr=record.recognizer).cache_key: record
        for record in records
    }


@cache
def _load_stored_example(cache_key: int) -> AnalysisBundle:
    return load_examples_run().load_bundle(_get_example_records()[cache_key])


@cache
def _recompute_example_features(cache_key: int, analyzer: Analyzer) -> Analysis:
    return analyzer.recompute_features(_load_stored_example(cache_key).analysis)


def _find_stored_result(request: AnalysisRequest) -> AnalysisBundle | None:
    if request.cache_key in _get_example_records():
        return _load_stored_example(request.cache_key)
    return get_session_state().stored_results.get(request.cache_key)


def _find_unrevised_result(request: AnalysisRequest, revision: Revision) -> AnalysisBundle | None:
    """Find the stored result of `request`, provided that `revision` leaves it unchanged."""
    result = _find_stored_result(request)
    return result if result and _is_no_op(revision, result.analysis) else None


def _is_no_op(revision: Revision, original: Analysis) -> bool:
    return revision in (Revision(), Revision(mswom=original.mswom))


def _get_analysis_with_features(request: AnalysisRequest) -> Analysis:
    """Return the original analysis, with the features that a stored result omits."""
    analysis = get_original_analysis(request)
    if not any(segment.source.is_missing_features for segment in analysis.segments):
        return analysis
    job = (
        partial(_recompute_example_features, request.cache_key)
        if request.cache_key in _get_example_records()
        else partial(Analyzer.recompute_features, analysis=analysis)
    )
    key = JobKey("features", request.cache_key)
    return _run_job(request, key, job, "Listening", requires_audio=True)


def _analyze_or_revert_request(state: UserSessionState, request: AnalysisRequest) -> None:
    """Analyze `request`, then commit a pending change of recognizer or transcript, or revert it."""
    try:
        get_original_analysis(request)
    except MswohhfError as error:
        if state.last_valid_request is None or isinstance(error, NoEnglishWordsError):
            raise
        state.request, state.last_valid_request = state.last_valid_request, None
        state.pending_error = str(error)
        st.rerun()
    if state.last_valid_request:
        state.last_valid_request = None
        if not request.text:
            state.preferred_asr = request.asr
        if request.asr not in service.list_builtin_recognizers():
            state.custom_recognizer = request.asr


def _run_job[Result](
    request: AnalysisRequest,
    key: JobKey,
    job: Callable[[Analyzer], Result],
    label: str,
    *,
    requires_audio: bool = False,
) -> Result:
    """Run a job that has one result, with the request's checkpoint."""
    (result,) = service.run_job_with_progress(
        key,
        lambda analyzer: [job(analyzer)],
        1,
        label,
        requires_audio=requires_audio,
        checkpoint=request.checkpoint,
    )
    return result
