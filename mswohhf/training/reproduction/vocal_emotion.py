"""The effect of vocal emotion on the score, for RAVDESS actors that are held out of training."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np

from mswohhf.core.segment import Word
from mswohhf.datasets.ravdess import VALENCE_BY_EMOTION, RavdessRecording
from mswohhf.media.degradation import NO_DEGRADATION, Degradation
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.pipeline.feature_cache import FeatureCache
from mswohhf.pipeline.input_stages import TranscribedInput, align_text

# No training clip had this codec or this SNR.
AUDIO_CONDITIONS = {
    "As recorded": NO_DEGRADATION,
    "Noise at 15 dB, then Opus at 12 kbit/s": Degradation(snr_db=15.0, opus_kbps=12),
}
_UNAMBIGUOUS_TEXTS = (
    ("I really loved it", 1),
    ("It was a terrible waste of time", -1),
    ("The food here is excellent", 1),
    ("I hate this phone", -1),
    ("What a wonderful day we had", 1),
    ("The service was awful", -1),
)


def measure_vocal_emotion(
    analyzer: Analyzer, recordings: Sequence[RavdessRecording]
) -> list[dict[str, Any]]:
    """Compare positive and negative recordings of one sentence, under each audio condition.

    The text is given, so that only the audio differs within a pair. Each recording is also scored
    with an unambiguous text, to count how often the score follows the text against the emotion.

    Returns:
        The entries of `results/tone.json`.
    """
    cache = FeatureCache(analyzer.get_extractor())
    recordings = [recording for recording in recordings if recording.emotion != "calm"]
    results = []
    for condition, degradation in AUDIO_CONDITIONS.items():
        features = {
            recording: segments
            for recording in recordings
            if (segments := cache.get_features(recording.clip, degradation))
        }
        inputs = [
            TranscribedInput(recording.id, align_text(segments, recording.sentence))
            for recording, segments in features.items()
        ]
        scores = dict(zip(features, _score_uncorrected(analyzer, inputs), strict=True))
        positive_recordings, negative_recordings = (
            [recording for recording in scores if VALENCE_BY_EMOTION[recording.emotion] == sign]
            for sign in (1, -1)
        )
        pairs = [
            (positive, negative)
            for positive in positive_recordings
            for negative in negative_recordings
            if (positive.actor, positive.sentence) == (negative.actor, negative.sentence)
        ]
        score_differences = np.array(
            [scores[positive] - scores[negative] for positive, negative in pairs]
        )
        signs, substituted_inputs = [], []
        for (recording, segments), (text, sign) in zip(features.items(), cycle(_UNAMBIGUOUS_TEXTS)):
            words = tuple(map(Word, text.split()))
            substituted_inputs.append(
                TranscribedInput(recording.id, [replace(segments[0], words=words)])
            )
            signs.append(sign)
        follows_text = np.array(_score_uncorrected(analyzer, substituted_inputs)) * signs > 0
        agreement = (
            np.array([VALENCE_BY_EMOTION[recording.emotion] for recording in features]) * signs
        )
        results.append(
            {
                "condition": condition,
                "pairs": len(score_differences),
                "happy_higher": float((score_differences > 0).mean()),
                "mean_gap": float(score_differences.mean()),
                "words_win_over_flat": _count_successes(follows_text[agreement == 0]),
                "words_win_over_opposite": _count_successes(follows_text[agreement < 0]),
                "scores": {recording.id: round(score, 3) for recording, score in scores.items()},
            }
        )
    return results


def _score_uncorrected(analyzer: Analyzer, inputs: list[TranscribedInput]) -> list[float]:
    return [analysis.score for analysis in analyzer.correct_and_score(inputs, "off")]


def _count_successes(outcomes: np.ndarray) -> tuple[int, int]:
    """Return the number of true outcomes, and the total."""
    return int(outcomes.sum()), len(outcomes)
