"""Search for the mildest degradation at which a sentiment word is misrecognized, then repaired.

Each trial is an ordinary analysis of the degraded clip, using the text and audio modalities.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched, chain, product
from pathlib import Path
from typing import Any

from mswohhf.asr.ctc import decode_ctc_greedy
from mswohhf.asr.transcript_alignment import assign_transcript
from mswohhf.core.analysis import Analysis, Failure
from mswohhf.core.errors import InputError, NoEnglishWordsError
from mswohhf.core.segment import Modality, RecognizerName, Span
from mswohhf.core.text import normalize_text, normalize_word
from mswohhf.media.clip import Clip, read_clip
from mswohhf.media.degradation import NO_DEGRADATION, Degradation
from mswohhf.media.items import Item
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.serialization.base import to_builtins
from mswohhf.teaching.degradation_search import (
    DEGRADATION_KINDS,
    SearchPoint,
    build_degradation,
    plan_search_points,
)
from mswohhf.teaching.explanations import explain_word_outcome
from mswohhf.teaching.lesson_manifest import degradation_to_schema
from mswohhf.teaching.outcomes import (
    OUTCOMES,
    Outcome,
    WordOutcome,
    compute_word_outcomes,
    find_sentiment_word_indices,
    is_strong_sentiment_word,
)

GRID_STEPS = (2, 4, 6, 8)
"""The severities of every degradation kind that are tried when the search is disabled."""
_TRIAL_MODALITIES: tuple[Modality, ...] = ("text", "audio")
_TRIALS_PER_BATCH = 2


@dataclass(frozen=True)
class Trial:
    """The analysis of a clip under one degradation."""

    kind: str | None
    """One of `DEGRADATION_KINDS`, or None for the clean clip."""
    step: int
    """Severity, from 1. It is 0 for the clean clip."""
    degradation: Degradation
    result: Analysis | Failure
    """A `Failure` if no words were recognized."""
    reference: str
    """The reference transcript."""
    word_outcomes: Sequence[WordOutcome]
    """The reference's sentiment words. The first determines the trial's outcome."""

    @property
    def outcome(self) -> Outcome:
        """The highest-precedence outcome of any sentiment word."""
        if isinstance(self.result, Failure):
            return "nothing heard"
        return self.word_outcomes[0].outcome if self.word_outcomes else "heard right"

    @property
    def is_suffix_error(self) -> bool:
        """Whether the word that determines the outcome had only its suffix misrecognized."""
        return bool(self.word_outcomes) and self.word_outcomes[0].is_suffix_error

    @property
    def search_outcome(self) -> Outcome:
        """The outcome that guides the search. A suffix error teaches little, so it is ignored."""
        return "heard right" if self.is_suffix_error else self.outcome

    def to_dict(self) -> dict[str, Any]:
        """Serialize the trial as one object of `mswohhf stress --json`."""
        return self.result.to_dict() | {
            "damage": str(self.degradation) if self.kind else None,
            "kind": self.kind,
            "step": self.step,
            "degradation": to_builtins(degradation_to_schema(self.degradation)),
            "said": self.reference,
            "outcome": self.outcome,
        }


def stress(
    analyzer: Analyzer,
    clip: Clip | str | os.PathLike[str],
    said: str | None = None,
    asr: RecognizerName = "wav2vec2",
    name: str = "clip",
    *,
    search: bool = True,
) -> Iterator[Trial]:
    """Analyze a clip under a series of audio degradations.

    Args:
        analyzer: Runs each trial.
        clip: A decoded clip, or the path of a media file.
        said: The reference transcript. It defaults to the best transcript of the clean clip.
        asr: The recognizer under test.
        name: The ID of the resulting analyses.
        search: Whether to choose each degradation from the earlier outcomes. If False, every clip
            gets the same grid: each kind at each of `GRID_STEPS`.

    Yields:
        The trial of the clean clip, then each degraded trial as it finishes.

    Raises:
        InputError: `search` is True and the reference has no sentiment word.
    """
    clip = clip if isinstance(clip, Clip) else read_clip(Path(clip))
    clean_analysis = analyzer.analyze_item(Item(name, clip=clip), asr, modalities=_TRIAL_MODALITIES)
    reference = said or _estimate_reference(analyzer, clip, clean_analysis)
    clean_trial = Trial(
        None,
        0,
        NO_DEGRADATION,
        clean_analysis,
        reference,
        compute_word_outcomes(clean_analysis, reference),
    )
    if search and not clean_trial.word_outcomes:
        raise InputError(
            f"The corrector knows no sentiment word in “{reference}”. "
            "Use a sentence that has one, such as “great” or “awful”."
        )
    yield clean_trial

    target_span = _find_target_word_span(clean_analysis, reference)
    outcomes: dict[SearchPoint, Outcome | None] = {}
    search_points = (
        plan_search_points(outcomes, clean_trial.search_outcome, clip.duration)
        if search
        else product(DEGRADATION_KINDS, GRID_STEPS)
    )
    submitted: list[tuple[str, int, Degradation]] = []

    # Lazy, so that each point is chosen from the outcomes that are known when it is submitted.
    def generate_items() -> Iterator[Item | Failure]:
        for kind, step in search_points:
            degradation = build_degradation(kind, step, target_span)
            submitted.append((kind, step, degradation))
            yield Item(name, clip=clip, degradation=degradation, is_english=True)

    batches = map(list, batched(generate_items(), _TRIALS_PER_BATCH, strict=False))
    results = chain.from_iterable(
        batch_results
        for _, batch_results in analyzer.analyze_groups(batches, asr, None, _TRIAL_MODALITIES)
    )
    for index, result in enumerate(results):
        kind, step, degradation = submitted[index]
        if isinstance(result, Analysis):
            trial = Trial(
                kind, step, degradation, result, reference, compute_word_outcomes(result, reference)
            )
        elif isinstance(result, NoEnglishWordsError):
            failure = Failure(name, "No words were heard.")
            trial = Trial(kind, step, degradation, failure, reference, ())
        else:
            raise result
        outcomes[kind, step] = trial.search_outcome
        yield trial


def select_best_trial(trials: Sequence[Trial]) -> Trial | None:
    """Select the repaired trial with the mildest degradation, or None if there is no repair.

    Repairs of a suffix alone rank last. Among equally mild trials, the best is the one in which
    correction moves the score furthest back toward that of the clean clip.

    Args:
        trials: The output of `stress`, starting with the clean trial.
    """

    def get_scores(trial: Trial) -> tuple[float, float]:
        if isinstance(trial.result, Analysis):
            return trial.result.uncorrected_score, trial.result.score
        return 0.0, 0.0

    def get_sort_key(trial: Trial) -> tuple[bool, int, float]:
        _, clean_score = get_scores(trials[0])
        uncorrected_score, score = get_scores(trial)
        recovery = abs(uncorrected_score - clean_score) - abs(score - clean_score)
        return trial.is_suffix_error, trial.step, -recovery

    repaired_trials = (trial for trial in trials if trial.outcome == "repaired")
    return min(repaired_trials, key=get_sort_key, default=None)


def summarize_trials(trials: Sequence[Trial]) -> str:
    """Summarize the outcome counts of the degraded trials in a sentence."""
    counts = Counter(trial.outcome for trial in trials if trial.kind)
    breakdown = ", ".join(
        f"{counts[outcome]} {outcome}"
        for outcome in OUTCOMES
        if counts[outcome] or outcome != "nothing heard"
    )
    return f"Of {counts.total()} damaged tries: {breakdown}. They were aimed, so this is no rate."


def describe_best_trial(trials: Sequence[Trial]) -> str:
    """Describe the degradation and the repair of the best trial in a sentence."""
    best_trial = select_best_trial(trials)
    if best_trial is None:
        return "No try was both misheard and repaired."
    condition = f"With {best_trial.degradation}" if best_trial.kind else "Even with no damage"
    return f"{condition}, {explain_word_outcome(best_trial.word_outcomes[0])}"


def _estimate_reference(analyzer: Analyzer, clip: Clip, clean_analysis: Analysis) -> str:
    """Transcribe the clean clip, for use as a pseudo-reference.

    Parakeet's transcript is preferred, because its log-probabilities are already computed.
    Whisper's is used if it alone contains a strong sentiment word.
    """
    parakeet_text = " ".join(
        word.text
        for segment in clean_analysis.segments
        if segment.source.acoustics
        for word in decode_ctc_greedy(segment.source.acoustics.ctc_log_probs)
    )
    if any(map(is_strong_sentiment_word, normalize_text(parakeet_text))):
        return parakeet_text
    with suppress(NoEnglishWordsError):
        item = Item("", clip=clip, is_english=True)
        whisper_analysis = analyzer.analyze_item(item, "whisper", modalities=_TRIAL_MODALITIES)
        whisper_text = whisper_analysis.corrected_transcript
        if any(map(is_strong_sentiment_word, normalize_text(whisper_text))):
            return whisper_text
    return parakeet_text


def _find_target_word_span(clean_analysis: Analysis, reference: str) -> Span:
    """Return the time span of the strongest sentiment word, or else of the middle word."""
    sources = [segment.source for segment in clean_analysis.segments]
    words = [word for segment in assign_transcript(sources, reference) for word in segment.words]
    if indices := find_sentiment_word_indices([normalize_word(word.text) for word in words]):
        target = words[indices[0]]
    elif words:
        target = words[len(words) // 2]
    else:
        target = clean_analysis.segments[0].words[0]
    return target.start or 0.0, target.end or 0.0
