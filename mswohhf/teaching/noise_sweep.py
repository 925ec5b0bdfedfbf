"""WER and sentiment score of one clip at decreasing signal-to-noise ratios."""

from collections.abc import Iterator
from dataclasses import dataclass

from mswohhf.core.errors import NoEnglishWordsError
from mswohhf.core.segment import RecognizerName
from mswohhf.media.clip import Clip
from mswohhf.media.degradation import Degradation
from mswohhf.media.items import Item
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.teaching.outcomes import compute_word_error_rates

NOISE_LEVELS: dict[str, float | None] = {
    "None": None,
    **{f"{snr_db} dB": float(snr_db) for snr_db in (20, 15, 10, 5, 0)},
}
"""SNR in dB by display name, from clean to noisiest."""


@dataclass(frozen=True)
class NoiseSweepPoint:
    """The measurements at one SNR. If no words were recognized, WERs are 1 and scores are None."""

    level_name: str
    """A key of `NOISE_LEVELS`."""
    uncorrected_wer: float
    """WER before correction, as a fraction."""
    corrected_wer: float
    uncorrected_score: float | None
    score: float | None


def run_noise_sweep(
    analyzer: Analyzer, clip: Clip, reference: str, asr: RecognizerName
) -> Iterator[NoiseSweepPoint]:
    """Analyze `clip` at each of `NOISE_LEVELS`, and yield its WER against `reference` and score."""
    for level_name, snr_db in NOISE_LEVELS.items():
        item = Item(level_name, clip=clip, degradation=Degradation(snr_db), is_english=True)
        try:
            analysis = analyzer.analyze_item(item, asr, "listening")
        except NoEnglishWordsError:
            yield NoiseSweepPoint(level_name, 1.0, 1.0, None, None)
        else:
            uncorrected_wer, corrected_wer = compute_word_error_rates(analysis, reference)
            yield NoiseSweepPoint(
                level_name,
                uncorrected_wer,
                corrected_wer,
                analysis.uncorrected_score,
                analysis.score,
            )
