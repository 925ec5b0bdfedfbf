"""The checks that reject an input between stages, and the notes on what an analysis left out."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import mode
from typing import TYPE_CHECKING

from mswohhf.core.analysis import Failure
from mswohhf.core.config import get_limits
from mswohhf.core.errors import InputError, NoEnglishWordsError, NotEnglishError
from mswohhf.core.language_id import check_english
from mswohhf.core.segment import Modality, Span
from mswohhf.core.text import split_words
from mswohhf.media.clip import Clip
from mswohhf.media.items import Item
from mswohhf.media.vad import SpeechSegment

if TYPE_CHECKING:
    from mswohhf.asr.language_filter import UtteranceTranscript

_MAX_CUE_OVERRUN_SECONDS = 5.0
_EARLY_REJECTION_SECONDS = 120


def validate_item(
    item: Item | Failure,
    modalities: Collection[Modality],
    untrained_modalities: Collection[Modality],
) -> Item:
    """Return `item` if it passes every check that needs no model.

    Args:
        item: The input, or the failure to read it.
        modalities: The requested modalities that the checkpoint was trained on.
        untrained_modalities: The other requested modalities.

    Raises:
        InputError: If the item cannot be scored.
    """
    if isinstance(item, Failure):
        raise InputError(item.error)
    if not modalities:
        raise InputError(
            f"{describe_untrained_modalities(untrained_modalities)} "
            "Choose other modalities or another checkpoint."
        )
    if item.text is not None:
        _validate_text(item.text)
    elif not (item.file or item.clip):
        raise InputError("There is neither a clip nor a text to score. Provide one or both.")
    return item


def _validate_text(text: str) -> None:
    if len(text) > (max_characters := get_limits().max_characters):
        raise InputError(
            f"The text is longer than {max_characters:,} characters, the limit. "
            f"It has {len(text):,}: shorten or split it."
        )
    if not split_words(text):
        raise InputError("The text has no words. Provide at least one.")
    check_english(text)


def validate_clip(
    item: Item, clip: Clip, speech: Sequence[SpeechSegment], *, needs_speech: bool
) -> None:
    """Raise `InputError` if speech is needed and absent, or the item's cues overrun the clip."""
    if needs_speech and not speech:
        raise _build_no_speech_error(clip)
    if item.cues and item.cues[-1].start > clip.start + clip.duration + _MAX_CUE_OVERRUN_SECONDS:
        raise InputError(
            f"The transcript has words at {item.cues[-1].start:.1f} s, but the clip ends at "
            f"{clip.duration:.1f} s. Check that it is not another clip's transcript."
        )


def reject_foreign_stream(
    transcripts: Iterable[UtteranceTranscript],
) -> Iterator[UtteranceTranscript]:
    """Yield `transcripts`, unless they are mostly foreign after two minutes or more.

    This saves recognizing the remainder of a long clip in another language.

    Raises:
        NotEnglishError: At the first rejected utterance at which that condition holds.
    """
    received: list[UtteranceTranscript] = []
    for transcript in transcripts:
        received.append(transcript)
        (stream_start, _), (_, end) = received[0].span, transcript.span
        if transcript.is_rejected and end - stream_start > _EARLY_REJECTION_SECONDS:
            _validate_language(received)
        yield transcript


def validate_transcripts(clip: Clip, transcripts: Sequence[UtteranceTranscript]) -> None:
    """Raise `NoEnglishWordsError` unless the transcripts are mostly English, and have words."""
    if all(transcript.is_non_speech for transcript in transcripts):
        raise _build_no_speech_error(clip)
    _validate_language(transcripts)
    if not any(transcript.words for transcript in transcripts if not transcript.is_rejected):
        raise NoEnglishWordsError("No words were recognised in the clip. Type them to score it.")


def _validate_language(transcripts: Sequence[UtteranceTranscript]) -> None:
    speech = [transcript for transcript in transcripts if not transcript.is_non_speech]
    languages = {t.span: t.foreign_language for t in speech if t.foreign_language}
    if 2 * _sum_durations(languages) > _sum_durations(transcript.span for transcript in speech):
        raise NotEnglishError("speech", mode(languages.values()))


def _sum_durations(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)


def describe_clip(clip: Clip, speech: Sequence[SpeechSegment]) -> list[str]:
    """Return the notes from decoding `clip`, and one if it has no speech."""
    if speech:
        return [*clip.notes]
    return [*clip.notes, f"The voice was not used. {_explain_missing_speech(clip)}"]


def describe_transcripts(transcripts: Sequence[UtteranceTranscript]) -> list[str]:
    """Return a note for each untranscribed span, and then one for each rejected utterance."""
    notes = [
        f"No words were recognised in the speech {_format_span(span)}."
        for transcript in transcripts
        if not transcript.is_rejected
        for span in transcript.untranscribed_spans
    ]
    for transcript in transcripts:
        if transcript.is_rejected:
            language = transcript.foreign_language
            content = "music or noise" if transcript.is_non_speech else f"in {language}"
            span_text = _format_span(transcript.span)
            notes.append(f"The sound {span_text} seems to be {content}, and was left out.")
    return notes


def describe_untrained_modalities(modalities: Collection[Modality]) -> str:
    """Return the note that the checkpoint cannot use `modalities`."""
    return f"This checkpoint was not trained on {' or '.join(modalities)}."


def _format_span(span: Span) -> str:
    start, end = span
    return f"from {start:.1f} to {end:.1f} s"


def _build_no_speech_error(clip: Clip) -> NoEnglishWordsError:
    sentences = [*clip.notes, _explain_missing_speech(clip), "Type the words to score it."]
    return NoEnglishWordsError(" ".join(sentences))


def _explain_missing_speech(clip: Clip) -> str:
    if len(clip.waveform) == 0:
        return "The clip has no sound."
    return "No speech was found in the clip." if clip.waveform.any() else "The clip is silent."
