"""Measures the language filter's rejection rates: `python benchmarks/languages.py [DIRECTORY]`.

MSWOHHF_DATA must contain MOSI's clips, `speechocean` and `sst`. The rejection rate is also reported
for the clips in DIRECTORY, which should not be English speech. With `--fit`, they must be speech in
other languages, and the script prints the weights of the filter's logistic regression.
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path

from sklearn.linear_model import LogisticRegression

from mswohhf import Analyzer, Item, gather
from mswohhf.asr import language_filter
from mswohhf.asr.verification import TranscriptVerifier
from mswohhf.core.errors import InputError
from mswohhf.core.language_id import detect_non_english_language
from mswohhf.datasets.mosi import load_mosi
from mswohhf.datasets.speechocean import load_speechocean
from mswohhf.datasets.sst import load_sst
from mswohhf.datasets.utterance import Utterance
from mswohhf.media.clip import read_clip
from mswohhf.media.vad import segment_speech
from mswohhf.pipeline.extractor import Extractor

_MAX_FRAGMENT_WORDS = 4
_MAX_AMBIGUOUS_CONFIDENCE = 0.65
"""The regression is fitted to utterances in which Whisper's mean word confidence is below this."""


def split_speechocean_clips() -> tuple[list[Path], list[Path]]:
    """Return the clips of the regression's held-out speakers, and those of the other speakers.

    It holds out every fifth speaker from the first, as when the shipped weights were fitted. The
    test split of `load_speechocean` is every fifth speaker from the fifth, so the two are disjoint.
    """
    utterances = [*load_speechocean("train"), *load_speechocean("test")]
    utterances.sort(key=attrgetter("id"))
    held_out_speakers = sorted({utterance.speaker for utterance in utterances})[::5]
    held_out = [utterance for utterance in utterances if utterance.speaker in held_out_speakers]
    others = [utterance for utterance in utterances if utterance.speaker not in held_out_speakers]
    return _get_clips(held_out), _get_clips(others)


def report_text_rejections() -> None:
    """Print the rejection rates of English sentences, and of a random fragment of each."""
    sst = load_sst("valid")
    texts = [text for utterance in load_mosi("valid") for text in utterance.texts.values()]
    texts += (utterance.texts[source] for source in ("true", "sst") for utterance in sst)
    rng, fragments = random.Random(0), []
    for words in filter(None, map(str.split, texts)):
        length = min(rng.randint(1, _MAX_FRAGMENT_WORDS), len(words))
        start = rng.randint(0, len(words) - length)
        fragments.append(" ".join(words[start : start + length]))
    for title, samples in (("Sentences", texts), ("One to four of their words", fragments)):
        rejections = [detect_non_english_language(text) is not None for text in samples]
        _print_rejection_rate(title, rejections)


def report_clip_rejections(analyzer: Analyzer, title: str, clips: Sequence[Path]) -> None:
    """Print the fraction of `clips` that are rejected in whole or in part."""

    def is_rejected(clip: Path) -> bool:
        try:
            notes = analyzer.analyze(clip, mswom="off", modalities=["text"]).notes
        except InputError:
            return True
        # An `Analysis` records a rejected utterance only as a note.
        return any("left out" in note for note in notes)

    _print_rejection_rate(title, [*map(is_rejected, clips)])


def extract_language_features(
    extractor: Extractor, clips: Sequence[Path]
) -> Iterator[language_filter.LanguageIdFeatures]:
    """Yield the features of the utterances that are ambiguous enough to reach the regression."""
    whisper = extractor.get_recognizer("whisper")
    for clip in clips:
        utterances = segment_speech(read_clip(clip).waveform)
        for segment in extractor.get_audio_extractor().encode_audio(utterances):
            assert segment.acoustics
            verifier, waveform = TranscriptVerifier(segment.acoustics), segment.acoustics.waveform
            ctc_words = verifier.ctc_words
            if not ctc_words or language_filter.is_confidently_english(ctc_words):
                continue
            whisper_words = whisper.repair_transcript(whisper.transcribe(waveform), verifier)
            if language_filter.compute_mean_confidence(whisper_words) >= _MAX_AMBIGUOUS_CONFIDENCE:
                continue
            multilingual_whisper = extractor.language_filter.get_multilingual_whisper()
            if hypothesis := multilingual_whisper.transcribe_non_english(waveform):
                features = language_filter.compute_english_features(ctc_words, whisper_words)
                yield language_filter.add_multilingual_features(features, ctc_words, hypothesis)


def fit_regression(english_clips: Sequence[Path], foreign_clips: Sequence[Path]) -> None:
    """Fit the filter's logistic regression, and print its weights and rejection threshold."""
    extractor = Analyzer().get_extractor()
    english_features = [*extract_language_features(extractor, english_clips)]
    foreign_features = [*extract_language_features(extractor, foreign_clips)]
    labels = [False] * len(english_features) + [True] * len(foreign_features)
    model = LogisticRegression(C=10, max_iter=1000)
    model.fit([*english_features, *foreign_features], labels)
    # Rejecting English is the costlier error, so the threshold is raised by one nat.
    print(f"Weights: {model.coef_[0].round(2)}. Refuse above {1 - model.intercept_[0]:.1f}.")


def _get_clips(utterances: Sequence[Utterance]) -> list[Path]:
    return [utterance.clip for utterance in utterances if utterance.clip]


def _find_clips(directory: str) -> list[Path]:
    return [item.file for item in gather([directory]) if isinstance(item, Item) and item.file]


def _print_rejection_rate(title: str, rejections: list[bool]) -> None:
    rate = sum(rejections) / len(rejections)
    print(f"{title}: {sum(rejections)} of {len(rejections)} refused ({rate:.2%})", flush=True)


def main() -> None:
    """Print the rejection rates, or with `--fit` the regression's weights."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "directories", nargs="*", metavar="DIRECTORY", help="clips that are not English speech"
    )
    parser.add_argument("--fit", action="store_true", help="fit the regression instead")
    options = parser.parse_args()
    held_out_clips, other_clips = split_speechocean_clips()
    foreign_sets = {directory: _find_clips(directory) for directory in options.directories}
    if options.fit:
        fit_regression(
            other_clips[::2], [clip for clips in foreign_sets.values() for clip in clips]
        )
        return
    report_text_rejections()
    analyzer = Analyzer()
    english_sets = {
        "MOSI": _get_clips([*load_mosi("train"), *load_mosi("valid")]),
        "speechocean, held-out speakers": held_out_clips,
        "speechocean, the others": other_clips,
    }
    for title, clips in (english_sets | foreign_sets).items():
        report_clip_rejections(analyzer, title, clips)


if __name__ == "__main__":
    main()
