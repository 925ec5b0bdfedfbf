"""Lesson steps that analyze new audio: a recording, degraded copies, or other recognizers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import streamlit as st

from mswohhf.core.analysis import Analysis
from mswohhf.core.errors import NoEnglishWordsError
from mswohhf.core.segment import RecognizerName
from mswohhf.figures.markup import classroom_macros, html_macros
from mswohhf.figures.noise_sweep import noise_figure
from mswohhf.media.degradation import NO_DEGRADATION
from mswohhf.media.playback import encode_wav
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.teaching import explanations, stress
from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.teaching.degradation_search import MAX_TRIAL_COUNT
from mswohhf.teaching.lessons import RECORDING_PROMPTS
from mswohhf.teaching.noise_sweep import NOISE_LEVELS, NoiseSweepPoint, run_noise_sweep
from mswohhf.ui import analysis_queries, service
from mswohhf.ui.controls import persist_widget, render_chart, render_explanation, render_note
from mswohhf.ui.input_selector import InputSource, render_input_selector
from mswohhf.ui.job_queue import JobKey
from mswohhf.ui.lesson_state import get_lesson_state
from mswohhf.ui.session_state import get_session_state
from mswohhf.ui.widgets import get_recognizer_title, render_reference_input
from mswohhf.workbench.analysis_bundle import AnalysisBundle

_COMPARED_RECOGNIZERS = ("wav2vec2", "whisper", "parakeet")
_MAX_STRESS_CLIP_SECONDS = 20
_RECORDING_SOURCES = (InputSource.MICROPHONE, InputSource.UPLOAD, InputSource.WEBCAM)


def render_recording_step() -> None:
    """Render a sentence to read aloud, the recorder, and the current clip's hypothesis."""
    session = get_session_state()
    prompt_column, recorder_column = st.columns(2, gap="large")
    with prompt_column:
        sentence = st.selectbox(
            "Read this aloud, or say something of your own",
            RECORDING_PROMPTS,
            **persist_widget("sentence", RECORDING_PROMPTS[0]),
        )
        render_note(sentence, "transcript projector-text")
        st.button(
            "I read the sentence",
            on_click=lambda: session.set_request(replace(session.request, reference=sentence)),
            disabled=session.request.is_synthetic,
        )
    with recorder_column:
        render_input_selector("record_source", _RECORDING_SOURCES, "wav2vec2")
        render_reference_input()
    if analysis := analysis_queries.get_current_analysis_or_none():
        is_example = session.request.is_synthetic
        prefix = "With no recording, the next step breaks this" if is_example else "Heard"
        render_explanation(f"{prefix}: {analysis.transcript}")


def render_stress_step() -> None:
    """Run the degradation search on the current clip, and render its trials.

    The best trial becomes the current request once per search, so that the user can change the
    degradation afterward.
    """
    session, lesson_state = get_session_state(), get_lesson_state()
    clean_request = _build_clean_request(session.request)
    if clean_request.media is None:
        render_note("There is no sound to damage. Record or choose a clip.")
        return
    clip = session.memoize(("decoded_audio", clean_request.cache_key), clean_request.decode_audio)
    if clip.duration > _MAX_STRESS_CLIP_SECONDS:
        render_note(f"This takes one sentence, of up to {_MAX_STRESS_CLIP_SECONDS} seconds.")
        return
    analysis_queries.validate_recognizer_allowed(clean_request)

    def run_search(analyzer: Analyzer) -> Iterator[stress.Trial]:
        return stress.stress(
            analyzer, clip, clean_request.reference, clean_request.asr, clean_request.name
        )

    job_key = JobKey("stress", (clean_request.cache_key, clean_request.reference))
    summary_container, trials_placeholder = st.container(), st.empty()
    trials = service.run_job_with_progress(
        job_key,
        run_search,
        MAX_TRIAL_COUNT + 2,
        "Trying damages",
        requires_audio=True,
        checkpoint=clean_request.checkpoint,
        draw_results=lambda results: trials_placeholder.html(
            classroom_macros.render_trial_grid(results, None)
        ),
    )
    best_trial, reference = stress.select_best_trial(trials), trials[0].reference
    if lesson_state.applied_stress_job_key != job_key:
        # The search estimates a missing reference, which then becomes the request's. That changes
        # the job's key, so the finished job is also cached under the new key.
        resolved_job_key = JobKey("stress", (clean_request.cache_key, reference))
        session.jobs[resolved_job_key] = session.jobs[job_key]
        lesson_state.applied_stress_job_key = resolved_job_key
        session.request = replace(session.request, reference=reference)
        if best_trial:
            _apply_trial(best_trial, clean_request)
        st.rerun()
    trials_placeholder.html(classroom_macros.render_trial_grid(trials, best_trial))
    with summary_container:
        render_explanation(stress.describe_best_trial(trials))
        transcript_column, player_column = st.columns([3, 2], vertical_alignment="center")
        if best_trial and isinstance(best_trial.result, Analysis):
            transcript_column.html(html_macros.render_transcript(best_trial.result.segments))
            waveform = best_trial.degradation.apply(clip).waveform
            player_column.audio(encode_wav(waveform), autoplay=True)
        render_note(
            f"{stress.summarize_trials(trials)} Taken as said: {reference}", "figure-caption"
        )


def render_recognizer_comparison_step() -> None:
    """Render the transcript and score of the current degraded clip under each recognizer."""
    request = get_session_state().request
    recognizers: Sequence[RecognizerName] = _COMPARED_RECOGNIZERS if request.media else ()
    cards = [_build_recognizer_card(request, asr) for asr in recognizers]
    render_explanation(
        f"The same sound, with {request.degradation}." if cards else "There is no sound to hear."
    )
    st.html(classroom_macros.render_score_cards(cards))


def render_noise_sweep_step() -> None:
    """Plot the WER and the score of the current clip against the SNR of added noise."""
    request = get_session_state().request
    clean_request, reference = _build_clean_request(request), request.reference
    if not reference or request.media is None:
        render_note("This needs a clip, and what was said. Type that under Clip.")
        return
    analysis_queries.validate_recognizer_allowed(clean_request)

    def run_sweep(analyzer: Analyzer) -> Iterator[NoiseSweepPoint]:
        return run_noise_sweep(analyzer, clean_request.decode_audio(), reference, request.asr)

    points = service.run_job_with_progress(
        JobKey("noise_sweep", (clean_request.cache_key, reference)),
        run_sweep,
        len(NOISE_LEVELS),
        "Adding noise",
        requires_audio=True,
        checkpoint=request.checkpoint,
    )
    reference_score = analysis_queries.get_reference_score(clean_request) or 0.0
    explanation = explanations.explain_noise_sweep(points)
    if request.degradation != NO_DEGRADATION:
        explanation += " That is with the noise alone."
    render_explanation(explanation)
    render_chart(noise_figure(points, reference_score), "noise-sweep")


def _build_clean_request(request: AnalysisRequest) -> AnalysisRequest:
    """Return `request` without its degradation and its given transcript."""
    return replace(request, degradation=NO_DEGRADATION, text=None, cues=())


def _apply_trial(trial: stress.Trial, clean_request: AnalysisRequest) -> None:
    """Make `trial` the current request. If it is the clean trial, the user's edits are kept."""
    session = get_session_state()
    request = replace(clean_request, degradation=trial.degradation, reference=trial.reference)
    if trial.kind is None:
        session.set_request(request)
    elif isinstance(trial.result, Analysis):
        session.set_request_and_reset_edits(request, AnalysisBundle(trial.result))


def _build_recognizer_card(
    request: AnalysisRequest, asr: RecognizerName
) -> tuple[str, float | None, str]:
    """Return the title, score and transcript HTML of `request` as recognized by `asr`."""
    title = get_recognizer_title(asr)
    try:
        analysis = analysis_queries.get_original_analysis(
            replace(request, asr=asr, text=None, cues=())
        )
    except NoEnglishWordsError:
        return title, None, html_macros.render_paragraph("(nothing)", "transcript")
    return title, analysis.score, html_macros.render_transcript(analysis.segments)
