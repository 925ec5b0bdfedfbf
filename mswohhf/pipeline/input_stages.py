"""Functions of stages 2 to 4, which turn one clip into segments. They know nothing of threads.

`runner.py` calls them for users' inputs, and `feature_cache.py` for corpora. The cache is keyed by
this module's imports, so the stages that need the corrector or the sentiment model are in
`scoring_stages.py`.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mswohhf.asr.transcript_alignment import assign_transcript, assign_words
from mswohhf.core.errors import InputError, ResourceUnavailableError
from mswohhf.core.segment import FeatureFrames, Modality, RecognizerName, Segment, SubtitleCue
from mswohhf.media.clip import Clip
from mswohhf.media.vad import SpeechSegment, segment_speech

if TYPE_CHECKING:
    from mswohhf.asr.language_filter import UtteranceTranscript
    from mswohhf.pipeline.extractor import Extractor


@dataclass(frozen=True)
class VideoFeatures:
    """The face features of a whole clip, or the reason why it has none."""

    frames: FeatureFrames | None = None
    notes: tuple[str, ...] = ()
    is_model_missing: bool = False


@dataclass(frozen=True)
class TranscribedInput:
    """An input's segments with their words and features, ready to be corrected and scored."""

    id: str
    segments: Sequence[Segment]
    transcript: str = ""
    notes: tuple[str, ...] = ()
    is_face_model_missing: bool = False


def detect_speech(clip: Clip) -> tuple[SpeechSegment, ...]:
    """Stage 2: find the clip's utterances, with times in seconds from the start of its file."""
    return tuple(segment_speech(clip.waveform, clip.start))


def extract_video_features(
    extractor: Extractor, clip: Clip, speech: Sequence[SpeechSegment]
) -> VideoFeatures:
    """Stage 3: compute the face features during `speech`, or of the whole clip if it has none.

    An unreadable video or a missing face model gives a note, since the rest can still be scored.
    """
    if not clip.has_video:
        return VideoFeatures()
    spans = [(utterance.start, utterance.end) for utterance in speech]
    try:
        frames, notes = extractor.get_face_extractor().extract_from_video(
            clip, spans or [(clip.start, clip.start + clip.duration)]
        )
    except ResourceUnavailableError as error:
        note = f"The face was not used, for want of its model. {error}"
        return VideoFeatures(notes=(note,), is_model_missing=True)
    except InputError as error:
        return VideoFeatures(notes=(f"The face was not used. {error}",))
    return VideoFeatures(frames, tuple(notes))


def align_transcripts(
    transcripts: Iterable[UtteranceTranscript], asr: RecognizerName
) -> Iterator[Segment]:
    """Stage 4: lazily yield the accepted utterances that have words, with word times."""
    for transcript in transcripts:
        if transcript.words and not transcript.is_rejected:
            yield from assign_words(transcript.segment, transcript.words, asr)


def align_text(
    utterances: Iterable[Segment], text: str, cues: Sequence[SubtitleCue] = ()
) -> list[Segment]:
    """Stage 4 without recognition: distribute `text` over `utterances`, which may be empty."""
    return assign_transcript([*utterances] or [Segment()], text, cues)


def attach_video(segments: Iterable[Segment], video: VideoFeatures) -> list[Segment]:
    """Give each segment the video frames of its own time span, or all frames if it has no audio."""

    def select_frames(segment: Segment) -> FeatureFrames | None:
        if video.frames and segment.acoustics:
            return video.frames.select_span(segment.acoustics.start, segment.acoustics.end)
        return video.frames

    return [replace(segment, video=select_frames(segment)) for segment in segments]


def select_modalities(
    segments: Iterable[Segment], modalities: Collection[Modality]
) -> list[Segment]:
    """Keep only `modalities` in each segment, and drop the segments that are left empty."""
    selected = (segment.select_modalities(modalities) for segment in segments)
    return [segment for segment in selected if segment.modalities]
