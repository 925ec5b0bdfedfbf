"""`Analyzer`, the entry point for the app, the command line and Python callers."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from mswohhf.asr.recognizers import validate_recognizer_name
from mswohhf.core.analysis import (
    Analysis,
    Effects,
    Failure,
    MethodComparison,
    Revision,
    SegmentAnalysis,
)
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.doubt import MethodName
from mswohhf.core.errors import InputError, NoEnglishWordsError
from mswohhf.core.segment import MODALITIES, Modality, RecognizerName
from mswohhf.correction.methods import CORRECTION_METHODS
from mswohhf.media.clip import Clip, create_clip_from_samples
from mswohhf.media.degradation import NO_DEGRADATION, Degradation
from mswohhf.media.items import Item
from mswohhf.media.recording import LiveRecording
from mswohhf.media.subtitles import read_transcript
from mswohhf.media.vad import SpeechSegment
from mswohhf.models.checkpoint import Checkpoint
from mswohhf.pipeline.effects import measure_effects
from mswohhf.pipeline.grouping import group_items
from mswohhf.pipeline.input_stages import TranscribedInput
from mswohhf.pipeline.revisions import compare_methods, revise_analyses
from mswohhf.pipeline.runner import AnalysisOptions, GroupResults, run_pipeline
from mswohhf.pipeline.scoring_stages import correct_inputs, score_inputs
from mswohhf.runtime.executor import get_executor
from mswohhf.runtime.lazy import Lazy

if TYPE_CHECKING:
    from mswohhf.pipeline.extractor import Extractor
    from mswohhf.pipeline.scorer import Scorer

Samples = NDArray[Any]


class Analyzer:
    """Scores the sentiment of clips and texts with one checkpoint.

    Models load when first needed. Threads may share one analyzer, and all analyzers in a process
    share the same worker threads.

    Args:
        checkpoint: The name of a shipped checkpoint, or a checkpoint's directory.
        device: A torch device name. None selects CUDA if it is available, and otherwise the CPU.
    """

    def __init__(self, checkpoint: str | Path = "default", device: str | None = None) -> None:
        self.checkpoint = Checkpoint.open(checkpoint)
        self.config = RuntimeConfig.from_environment(device)
        self.executor = get_executor(self.config)

        # Importing torch takes seconds, so it is deferred until an input has passed validation.
        def load_extractor() -> Extractor:
            from mswohhf.pipeline.extractor import Extractor

            return Extractor(self.config, self.checkpoint.audio_encoder)

        def load_scorer() -> Scorer:
            from mswohhf.models.mswohhf_model import MSWOHHFModel
            from mswohhf.pipeline.scorer import Scorer

            model = MSWOHHFModel.load(self.checkpoint, self.config)
            return Scorer(model, model.language_model, self.checkpoint.directory)

        self.get_extractor, self.get_scorer = Lazy(load_extractor), Lazy(load_scorer)

    def analyze(
        self,
        path: str | PathLike[str] | Samples | tuple[Samples, int] | None = None,
        *,
        sample_rate: int | None = None,
        text: str | None = None,
        transcript: str | PathLike[str] | None = None,
        asr: RecognizerName = "whisper",
        mswom: MethodName | None = None,
        modalities: Collection[Modality] = MODALITIES,
        degradation: Degradation = NO_DEGRADATION,
    ) -> Analysis:
        """Score a clip, a text, or a clip with its text.

        Args:
            path: An audio or video file, an array of samples, or a pair of an array and its
                sample rate.
            sample_rate: The rate of an array, in Hz.
            text: The words. With a clip, they replace speech recognition.
            transcript: A text or subtitle file that holds the clip's words, in place of `text`.
            asr: A built-in recognizer, a model on Hugging Face, or a model's directory.
            mswom: The correction method. None selects the checkpoint's.
            modalities: The modalities to score.
            degradation: Applied to the audio before any model receives it.

        Raises:
            InputError: If the input cannot be scored.
            ValueError: If `asr`, `mswom` or `modalities` is invalid.
        """
        if isinstance(path, tuple):
            path, sample_rate = path
        if path is None:
            item = Item("text", text=text)
        elif isinstance(path, str | PathLike):
            item = Item(Path(path).name, Path(path).expanduser(), text)
        elif sample_rate is None:
            raise InputError("An array needs its sample_rate, which is None. Pass the rate in Hz.")
        else:
            item = Item("sound", text=text, clip=create_clip_from_samples(path, sample_rate))
        if transcript is not None:
            item = item.attach_transcript(read_transcript(Path(transcript).expanduser()))
        return self.analyze_item(item, asr, mswom, modalities, degradation)

    def analyze_item(
        self,
        item: Item,
        asr: RecognizerName = "whisper",
        mswom: MethodName | None = None,
        modalities: Collection[Modality] = MODALITIES,
        degradation: Degradation = NO_DEGRADATION,
    ) -> Analysis:
        """Score one item. The other arguments and the errors are those of `analyze`."""
        ((_, (result,)),) = self.analyze_groups([[item]], asr, mswom, modalities, degradation)
        if isinstance(result, InputError):
            raise result
        return result

    def analyze_many(
        self,
        items: Iterable[Item | Failure],
        *,
        asr: RecognizerName = "whisper",
        mswom: MethodName | None = None,
        modalities: Collection[Modality] = MODALITIES,
    ) -> Iterator[Analysis | Failure]:
        """Yield an analysis or a failure for each item, in order.

        Items are processed lazily, in groups that take a few seconds each. The other arguments are
        those of `analyze`.
        """
        for group, results in self.analyze_groups(group_items(items), asr, mswom, modalities):
            for item, result in zip(group, results, strict=True):
                yield result if isinstance(result, Analysis) else Failure(item.id, str(result))

    def analyze_groups(
        self,
        groups: Iterable[list[Item | Failure]],
        asr: RecognizerName = "whisper",
        mswom: MethodName | None = None,
        modalities: Collection[Modality] = MODALITIES,
        degradation: Degradation = NO_DEGRADATION,
    ) -> Iterator[GroupResults]:
        """Return an iterator over each group with its results, scoring a group as one batch.

        The result of an item that cannot be scored is its `InputError`. The other arguments are
        those of `analyze`, and are validated at once.
        """
        asr, mswom = validate_recognizer_name(fspath(asr)), mswom or self.checkpoint.mswom
        _validate_choices("mswom", [mswom], CORRECTION_METHODS)
        _validate_choices("modalities", modalities, MODALITIES)
        trained_modalities = self.checkpoint.select_trained_modalities(modalities)
        untrained_modalities = [m for m in modalities if m not in trained_modalities]
        options = AnalysisOptions(asr, mswom, trained_modalities, untrained_modalities, degradation)
        return run_pipeline(groups, options, self.get_extractor, self.get_scorer, self.executor)

    def listen(
        self, chunks: Iterable[bytes], sample_rate: int, *, asr: RecognizerName = "whisper"
    ) -> Iterator[Analysis]:
        """Yield the analysis of each utterance of an audio stream, soon after it ends.

        Args:
            chunks: 16-bit little-endian mono samples, in pieces of any size.
            sample_rate: The stream's rate, in Hz.
            asr: The recognizer, as for `analyze`.

        Raises:
            InputError: When the stream reaches the duration limit.
        """
        recording = LiveRecording(sample_rate)
        for chunk in chain(chunks, [None]):
            recording.append_pcm(chunk or b"")
            for clip in recording.pop_utterances(has_ended=chunk is None or recording.is_full):
                if analysis := self.analyze_utterance(clip, asr):
                    yield analysis
            if recording.is_full:
                raise InputError(
                    f"The recording has reached {recording.duration:.0f} seconds, the limit. "
                    "Start a new recording."
                )

    def analyze_utterance(self, clip: Clip, asr: RecognizerName) -> Analysis | None:
        """Score one utterance of a `LiveRecording`. Return None if it has no English words."""
        try:
            return self.analyze_item(Item(f"{clip.start:.1f} s", clip=clip), asr)
        except NoEnglishWordsError:
            return None

    def correct_and_score(
        self, inputs: Sequence[TranscribedInput], mswom: MethodName
    ) -> list[Analysis]:
        """Run only the correction and scoring stages, on segments that are cached or stored."""
        scorer = self.get_scorer()
        corrections = correct_inputs(scorer.get_correction_method(mswom), inputs)
        return score_inputs(scorer, inputs, corrections, mswom)

    def revise(self, analysis: Analysis, revision: Revision) -> Analysis:
        """Score again with edits, decisions or fewer modalities, without recognizing again."""
        _validate_choices("mswom", [revision.mswom or analysis.mswom], CORRECTION_METHODS)
        return revise_analyses(self.get_scorer(), [self.recompute_features(analysis)], revision)[0]

    def effects(self, analysis: Analysis, segment: int = 0, *, words: bool = True) -> Effects:
        """Score a segment without each modality, and without its most attended frames.

        Args:
            analysis: The analysis that holds the segment.
            segment: The segment's index.
            words: Whether also to score it without each word.
        """
        segment_analysis = self._recompute_segment_features(analysis.segments[segment])
        return measure_effects(self.get_scorer(), segment_analysis, words=words)

    def ladders(self, analysis: Analysis, segment: int = 0) -> list[MethodComparison]:
        """Compare the correction methods' decisions and scores for each doubt of a segment.

        Args:
            analysis: The analysis that holds the segment.
            segment: The segment's index.
        """
        return compare_methods(
            self.get_scorer(), self._recompute_segment_features(analysis.segments[segment])
        )

    def recompute_features(self, analysis: Analysis) -> Analysis:
        """Recompute the audio features of a stored analysis, and keep its words and doubts.

        A stored analysis has its waveform but not these features, which are three times the size.
        """
        if not any(segment.source.is_missing_features for segment in analysis.segments):
            return analysis
        segments = tuple(map(self._recompute_segment_features, analysis.segments))
        return replace(analysis, segments=segments)

    def _recompute_segment_features(self, segment: SegmentAnalysis) -> SegmentAnalysis:
        source = segment.source
        if not (source.acoustics and source.is_missing_features):
            return segment
        speech = SpeechSegment(
            source.acoustics.waveform, source.acoustics.start, source.acoustics.end
        )
        (utterance,) = self.get_extractor().get_audio_extractor().encode_audio([speech])
        source = replace(
            source, acoustics=utterance.acoustics, audio=source.audio and utterance.audio
        )
        (scored,) = self.get_scorer().score_segments(
            [source.select_modalities(segment.modalities)], [segment.correction_result]
        )
        return replace(scored, source=source)


def _validate_choices(parameter: str, values: Collection[str], choices: Collection[str]) -> None:
    if not values or not set(values) <= set(choices):
        raise ValueError(f"{parameter} takes {', '.join(choices)}, not {values!r}")
