"""Measures the effect of sentence splitting on MAE: `python benchmarks/sentences.py`.

MSWOHHF_DATA must contain MOSI's clips, and whole videos in `whole/` with their utterances' times
in `whole/segments.csv`.
"""

from collections.abc import Sequence

import numpy as np

from mswohhf import Analysis, Analyzer
from mswohhf.asr.sentences import split_sentences
from mswohhf.core.segment import RecognizerName, Segment
from mswohhf.datasets.mosei import load_mosei
from mswohhf.datasets.mosi import list_whole_videos, load_mosi, load_utterance_spans
from mswohhf.datasets.utterance import Utterance
from mswohhf.pipeline.feature_cache import FeatureCache
from mswohhf.pipeline.input_stages import TranscribedInput, align_text


def split_segments(segments: list[Segment]) -> list[Segment]:
    """Split an input's utterances into sentences, as the pipeline does."""
    return [*split_sentences(segments, has_multiple_utterances=len(segments) > 1)]


def score_unsplit_and_split(analyzer: Analyzer, segments: list[Segment]) -> list[Analysis]:
    """Return the analysis of `segments` as they are, and that of their sentences."""
    inputs = [TranscribedInput("", segments), TranscribedInput("", split_segments(segments))]
    return analyzer.correct_and_score(inputs, "listening")


def compute_span_score(analysis: Analysis, start: float, end: float) -> float:
    """Return the mean, over the words from `start` to `end` seconds, of their segments' scores."""
    scores = [
        segment.score
        for segment in analysis.segments
        for word in segment.words
        if start <= ((word.start or 0) + (word.end or 0)) / 2 <= end
    ]
    return float(np.mean(scores or [0.0]))


def report_whole_videos(
    analyzer: Analyzer, cache: FeatureCache, utterances: Sequence[Utterance], asr: RecognizerName
) -> None:
    """Print the MAE at the labeled `utterances` of the whole videos, before and after splitting."""
    analyses_by_video = {
        video.stem: score_unsplit_and_split(analyzer, cache.get_transcribed_segments(video, asr))
        for video in list_whole_videos()
    }
    spans = load_utterance_spans()
    errors = [
        [
            abs(compute_span_score(analysis, *spans[utterance.id]) - utterance.label)
            for analysis in analyses_by_video[utterance.speaker]  # MOSI's speaker is the video ID.
        ]
        for utterance in utterances
        if utterance.id in spans
    ]
    unsplit_mae, split_mae = np.mean(errors, axis=0)
    unsplit_count = sum(len(unsplit.segments) for unsplit, _ in analyses_by_video.values())
    split_count = sum(len(split.segments) for _, split in analyses_by_video.values())
    print(
        f"Whole videos, {asr}: {unsplit_count} segments become {split_count}. "
        f"MAE at {len(errors)} labelled utterances goes from {unsplit_mae:.3f} to {split_mae:.3f}."
    )


def report_rows(
    analyzer: Analyzer, title: str, labeled_rows: Sequence[tuple[list[Segment], float]]
) -> None:
    """Print the change in MAE from splitting rows, each a pair of segments and a label."""
    error_changes = []
    for segments, label in labeled_rows:
        sentences = split_segments(segments)
        if sentences and len(sentences) != len(segments):
            unsplit, split = score_unsplit_and_split(analyzer, segments)
            error_changes.append(abs(split.score - label) - abs(unsplit.score - label))
    print(
        f"{title}: {len(error_changes)} of {len(labeled_rows)} are cut. "
        f"MAE changes by {sum(error_changes) / len(labeled_rows):+.4f}."
    )


def main() -> None:
    """Report on the whole videos and the clips with each recognizer, and then on text alone."""
    analyzer = Analyzer()
    cache = FeatureCache(analyzer.get_extractor())
    mosi = [*load_mosi("train"), *load_mosi("valid")]
    for asr in ("whisper", "parakeet"):
        report_whole_videos(analyzer, cache, mosi, asr)
        rows = [
            (cache.get_transcribed_segments(utterance.clip, asr), utterance.label)
            for utterance in mosi
            if utterance.clip
        ]
        report_rows(analyzer, f"MOSI's clips, {asr}", rows)
    text_sets = {"MOSI's text": mosi, "MOSEI's validation text": load_mosei("valid")}
    for title, utterances in text_sets.items():
        rows = [
            (align_text([], utterance.texts["true"]), utterance.label) for utterance in utterances
        ]
        report_rows(analyzer, title, rows)


if __name__ == "__main__":
    main()
