"""The corrector's training examples: transcripts from every source, with their references."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product

from tqdm import tqdm

from mswohhf.core.segment import Segment, Word
from mswohhf.datasets.utterance import Utterance
from mswohhf.media.degradation import NO_DEGRADATION, Degradation
from mswohhf.pipeline.feature_cache import FeatureCache
from mswohhf.pipeline.input_stages import align_text
from mswohhf.training.corpora import TrainingCorpora
from mswohhf.training.recipe import (
    CORRECTOR_DEGRADATIONS,
    SYNTHETIC_SPEECH_DEGRADATIONS,
    TRAINING_RECOGNIZERS,
)
from mswohhf.training.synthetic_speech import synthesize_utterances

_MAX_WORDS = 50
# Every Nth SST sentence is also included as its reference text, which must be left unchanged.
_REFERENCE_INTERVAL = 3


@dataclass(frozen=True)
class CorrectorExample:
    """One utterance's transcripts, from which the corrector learns."""

    utterance: Utterance
    hypotheses: list[Segment]
    """Each recognizer's hypothesis, whether published or computed here."""
    variants: list[Segment]
    """The reference, and some of the hypotheses again with more or less acoustic evidence."""


def generate_corrector_examples(
    corpora: TrainingCorpora, cache: FeatureCache
) -> Iterator[CorrectorExample]:
    """Yield an example for each real, accented and synthetic utterance, then each SST sentence."""
    synthetic_utterances = synthesize_utterances(corpora.synthesis_utterances)
    spoken_utterances: list[tuple[Utterance, tuple[Degradation, ...]]] = [
        *((utterance, CORRECTOR_DEGRADATIONS) for utterance in corpora.utterances),
        *((utterance, (NO_DEGRADATION,)) for utterance in corpora.accented_utterances),
        *(
            (utterance, (degradation,))
            for utterance, degradation in zip(
                synthetic_utterances, cycle(SYNTHETIC_SPEECH_DEGRADATIONS)
            )
        ),
    ]
    progress = tqdm(spoken_utterances, "recognising", mininterval=2)
    for index, (utterance, degradations) in enumerate(progress):
        yield _build_spoken_example(utterance, degradations, index, cache)
    for index, sentence in enumerate(corpora.sst_utterances):
        references = (
            _build_text_segments(sentence, ["true"]) if index % _REFERENCE_INTERVAL == 0 else []
        )
        yield CorrectorExample(sentence, _build_text_segments(sentence, ["sst"]), references)


def _build_spoken_example(
    utterance: Utterance,
    degradations: tuple[Degradation, ...],
    example_index: int,
    cache: FeatureCache,
) -> CorrectorExample:
    published_sources = [source for source in utterance.texts if source != "true"]
    hypotheses = _build_text_segments(utterance, published_sources)
    variants = _build_text_segments(utterance, ["true"])
    if clip := utterance.clip:
        recognized = [
            segment
            for degradation, asr in product(degradations, TRAINING_RECOGNIZERS)
            for segment in _keep_single_segment(
                cache.get_transcribed_segments(clip, asr, degradation), utterance
            )
        ]
        hypotheses += recognized
        variants += _build_text_segments(
            utterance, [*utterance.texts], cache.get_features(clip, degradations[0])
        )
        # Variants in rotation: for the method that uses no audio, as text that was pasted in, and
        # for a recognizer that reports only its words.
        text_only = [segment.strip_acoustics() for segment in recognized[example_index % 2 :: 2]]
        variants += (
            text_only
            if example_index % 4 > 1
            else [Segment(segment.words, speaker=segment.speaker) for segment in text_only]
        )
        variants += [
            replace(
                segment,
                words=tuple(Word(word.text, word.start, word.end) for word in segment.words),
            )
            for segment in recognized[example_index % 3 :: 4]
            if segment.recognizer != "parakeet"
        ]
    return CorrectorExample(utterance, hypotheses, variants)


def _build_text_segments(
    utterance: Utterance, sources: list[str], features: Sequence[Segment] = ()
) -> list[Segment]:
    texts = (align_text(features, utterance.texts[source]) for source in sources)
    return [segment for segments in texts for segment in _keep_single_segment(segments, utterance)]


def _keep_single_segment(segments: list[Segment], utterance: Utterance) -> list[Segment]:
    """Return the segment only if there is exactly one, since a reference is not divided."""
    if len(segments) != 1 or not 0 < len(segments[0].words) <= _MAX_WORDS:
        return []
    return [replace(segments[0], speaker=utterance.speaker, audio=None, video=None)]
