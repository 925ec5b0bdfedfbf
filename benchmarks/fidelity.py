"""Measures the accuracy that the optimizations cost: `python benchmarks/fidelity.py`.

It compares our Whisper with stock faster-whisper, and the default precision with float32.
MSWOHHF_DATA must contain MOSI's clips and whole videos.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from baseline import Baseline
from rapidfuzz.distance import Levenshtein

from mswohhf import Analyzer
from mswohhf.core.alignment import WordAlignment
from mswohhf.core.segment import slice_waveform
from mswohhf.core.text import flatten_words, normalize_text
from mswohhf.datasets.mosi import list_whole_videos, load_mosi
from mswohhf.media.clip import read_clip
from mswohhf.media.playback import encode_wav
from mswohhf.pipeline.feature_cache import FeatureCache

type Transcripts = Mapping[Path, list[str]]
"""The normalized words of each clip."""

_MIN_LONG_DELETION_WORDS = 4


def write_random_excerpts(directory: Path, count: int, seed: int) -> list[Path]:
    """Write `count` excerpts of each whole video, of 3 to 20 seconds and cut in mid-sentence."""
    rng, paths = random.Random(seed), []
    for video in list_whole_videos():
        clip = read_clip(video)
        for index in range(count):
            duration = rng.uniform(3, 20)
            start = rng.uniform(0, clip.duration - duration)
            path = directory / f"{video.stem}-{index}.wav"
            path.write_bytes(encode_wav(slice_waveform(clip.waveform, start, start + duration)))
            paths.append(path)
    return paths


def compare_recognizers(stride: int, excerpts: list[Path]) -> None:
    """Print how our Whisper's transcripts differ from the baseline's.

    Args:
        stride: The interval at which MOSI's training and validation clips are sampled.
        excerpts: Excerpts of the whole videos.
    """
    references = {
        utterance.clip: utterance.reference_words
        for utterance in (*load_mosi("train"), *load_mosi("valid"))
        if utterance.clip
    }
    clip_sets = {
        "MOSI clips": [*references][stride // 2 :: stride],
        "whole videos": list_whole_videos(),
        "cuts of those": excerpts,
    }
    with closing(Baseline()) as baseline:
        cache = FeatureCache(Analyzer().get_extractor())
        for title, clips in clip_sets.items():
            baseline_transcripts = {clip: _run_stock_whisper(baseline, clip) for clip in clips}
            our_transcripts = {clip: _run_our_whisper(cache, clip) for clip in clips}
            _print_differences(title, baseline_transcripts, our_transcripts, references)


def compare_precisions() -> None:
    """Print the validation MAE at the default precision and in float32."""
    default_results = _evaluate_validation_split(full_precision=False)
    float32_results = _evaluate_validation_split(full_precision=True)
    for default, float32 in zip(default_results, float32_results, strict=True):
        score_changes = [
            abs(score - float32["predictions"][row_id][0])
            for row_id, (score, *_) in default["predictions"].items()
        ]
        print(
            f"{default['name']}: validation MAE {default['metrics']['mae']:.3f}, "
            f"in full precision {float32['metrics']['mae']:.3f}; "
            f"a score differs by {np.mean(score_changes):.3f} on average"
        )


def has_repetition_loop(words: list[str]) -> bool:
    """Return whether a trigram occurs five times, or in a long text once for every 25 words."""
    trigram_counts = Counter(zip(words, words[1:], words[2:], strict=False))
    return max(trigram_counts.values(), default=0) >= max(5, len(words) // 25)


def compute_deletion_lengths(
    clips: Iterable[Path], references: Transcripts, hypotheses: Transcripts
) -> list[int]:
    """Return the length of each run of reference words that the hypotheses of `clips` lack."""
    return [
        edit.src_end - edit.src_start
        for clip in clips
        for edit in Levenshtein.opcodes(references[clip], hypotheses[clip])
        if edit.tag == "delete"
    ]


def _run_stock_whisper(baseline: Baseline, clip: Path) -> list[str]:
    _, sentences = baseline.transcribe_clip(clip, word_timestamps=False)
    return flatten_words(normalize_text(" ".join(sentences)))


def _run_our_whisper(cache: FeatureCache, clip: Path) -> list[str]:
    segments = cache.get_transcribed_segments(clip, "whisper")
    return flatten_words(word for segment in segments for word in segment.normalized_words)


def _print_differences(
    title: str, baseline: Transcripts, ours: Transcripts, references: Transcripts
) -> None:
    baseline_loops, our_loops = (
        {clip for clip, words in transcripts.items() if has_repetition_loop(words)}
        for transcripts in (baseline, ours)
    )
    print(
        f"{len(ours)} {title}. Loops: baseline {len(baseline_loops)}, ours {len(our_loops)}. "
        "Without those:"
    )
    # A few clips with repetition loops would dominate the comparison.
    clips = [*ours.keys() - baseline_loops - our_loops]
    for name, hypotheses, others in (("baseline", baseline, ours), ("ours", ours, baseline)):
        lengths = compute_deletion_lengths(clips, others, hypotheses)
        other_word_count = sum(len(others[clip]) for clip in clips)
        long_deletion_count = sum(n for n in lengths if n >= _MIN_LONG_DELETION_WORDS)
        line = (
            f"  {name} lacks {sum(lengths)} of the other's {other_word_count} words, "
            f"{long_deletion_count} of them in runs of four or more"
        )
        if references.keys() & clips:
            line += f"; true words: {_format_error_rates(clips, references, hypotheses)}"
        print(line, flush=True)


def _format_error_rates(
    clips: Sequence[Path], references: Transcripts, hypotheses: Transcripts
) -> str:
    word_count = sum(len(references[clip]) for clip in clips)
    error_count = sum(
        WordAlignment(hypotheses[clip], references[clip]).error_count for clip in clips
    )
    deletion_count = sum(compute_deletion_lengths(clips, references, hypotheses))
    return f"{error_count / word_count:.1%} errors, {deletion_count / word_count:.1%} deleted"


def _evaluate_validation_split(*, full_precision: bool) -> list[dict[str, Any]]:
    command = [sys.executable, "-m", "mswohhf", "evaluate", "--json"]
    environment = os.environ | {"MSWOHHF_FULL_PRECISION": "1" if full_precision else "0"}
    return [*map(json.loads, subprocess.check_output(command, env=environment).splitlines())]


def main() -> None:
    """Run both comparisons."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth clip")
    parser.add_argument("--cuts", type=int, default=40, help="the excerpts of each whole video")
    parser.add_argument("--seed", type=int, default=7, help="the seed that samples the excerpts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        excerpts = write_random_excerpts(Path(directory), options.cuts, options.seed)
        compare_recognizers(options.every, excerpts)
    compare_precisions()


if __name__ == "__main__":
    main()
