"""The checks on a clip's transcripts, which need no model."""

import numpy as np
import pytest

from mswohhf.asr.language_filter import UtteranceTranscript
from mswohhf.core.errors import NoEnglishWordsError, NotEnglishError
from mswohhf.core.segment import Segment, Word
from mswohhf.media.clip import create_clip_from_samples
from mswohhf.pipeline.validation import (
    describe_transcripts,
    reject_foreign_stream,
    validate_transcripts,
)


def build_transcript(index, content="English", untranscribed_spans=()):
    """Build the transcript of a clip's `index`th utterance of 10 seconds."""
    return UtteranceTranscript(
        Segment(),
        (10.0 * index, 10.0 * index + 10),
        [] if content == "wordless" else [Word("good")],
        [*untranscribed_spans],
        is_non_speech=content == "music",
        foreign_language="French" if content == "French" else None,
    )


def test_a_long_foreign_clip_is_rejected_before_its_end():
    transcripts = (build_transcript(index, "French") for index in range(60))

    with pytest.raises(NotEnglishError, match="French"):
        list(reject_foreign_stream(transcripts))

    assert next(transcripts).span == (130, 140)


def test_a_mostly_english_clip_passes_with_a_note_for_each_omission():
    contents = ["French", "English", "music", *["English"] * 12, "French"]
    transcripts = [
        build_transcript(n, c, [(10.0 * n, 10.0 * n + 2)] * (n < 2)) for n, c in enumerate(contents)
    ]

    assert list(reject_foreign_stream(transcripts)) == transcripts
    assert describe_transcripts(transcripts) == [
        "No words were recognised in the speech from 10.0 to 12.0 s.",
        "The sound from 0.0 to 10.0 s seems to be in French, and was left out.",
        "The sound from 20.0 to 30.0 s seems to be music or noise, and was left out.",
        "The sound from 150.0 to 160.0 s seems to be in French, and was left out.",
    ]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (["music", "music"], "No speech was found"),
        (["French", "music", "music", "French", "English"], "French"),
        (["wordless", "music"], "No words were"),
    ],
)
def test_a_clip_without_english_words_is_rejected(contents, message):
    clip = create_clip_from_samples(np.full(16_000, 0.1, np.float32), 16_000)
    transcripts = [build_transcript(index, content) for index, content in enumerate(contents)]

    with pytest.raises(NoEnglishWordsError, match=message):
        validate_transcripts(clip, transcripts)
