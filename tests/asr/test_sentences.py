"""Sentence segmentation of typed text and of speech."""

import numpy as np
import pytest
from clips import create_utterance_audio
from hypothesis import given
from hypothesis import strategies as st

from mswohhf import Revision
from mswohhf.asr.ctc import decode_ctc_greedy
from mswohhf.asr.sentences import split_sentences
from mswohhf.asr.transcript_alignment import assign_transcript
from mswohhf.core.segment import FeatureFrames, Segment
from mswohhf.core.text import MAX_SEGMENT_WORDS, flatten_words, normalize_text


def format_segments(segments):
    return " | ".join(" ".join(word.text for word in segment.words) for segment in segments)


def split_synthetic_speech(*texts, pause=0.4, has_multiple_utterances=True):
    """Segment synthetic utterances, one for each text, in which "_" is 80 ms of silence."""
    utterances, start = [], 0.0
    for text in texts:
        spoken_words = (word if word == "_" else normalize_text(word)[0] for word in text.split())
        audio = create_utterance_audio(" ".join(spoken_words), start)
        times = np.arange(audio.start + 0.05, audio.end, 0.1, np.float32)
        utterance = Segment(acoustics=audio, audio=FeatureFrames(times, times[:, None]))
        utterances += assign_transcript([utterance], text.replace("_", ""))
        start = audio.end + pause
    return [*split_sentences(utterances, has_multiple_utterances=has_multiple_utterances)]


@pytest.mark.parametrize(
    "text",
    [
        "I loved the acting. | The plot was awful! | Would I go again?",
        "i loved the acting. | the plot was awful. | go see it",
        "Did I like it? | No. It was far too long. | We left early. Sad.",
        "We saw Mr. Bean vs. Dr. No at 9 a.m. today. | "
        "It got 3.5 stars, e.g. from J. Doe. | So did I. | What a day.",
        'The film was not... good at all. | The song "Help!" is fun. | '
        'She said "never again." | Then we left.',
        "I loved the acting. 😍 | The plot was bad 😡. | We left at 9. | 3 of us slept.",
        "I feared the worst. I was wrong.",
        pytest.param("it was so " + "." * 90_000 + "bad in the end", id="dots"),
        "THERE IS NO PUNCTUATION HERE " * 10 + "AT ALL",
    ],
)
def test_a_typed_paragraph_is_split_into_sentences_and_a_short_text_is_not(text):
    segments = assign_transcript([Segment()], text.replace(" |", ""))

    assert format_segments(split_sentences(segments, has_multiple_utterances=False)) == text


@pytest.mark.model
def test_a_clip_of_one_utterance_is_not_split():
    text = "I loved the acting. The plot was awful. We left early."

    assert format_segments(split_synthetic_speech(text, has_multiple_utterances=False)) == text
    assert len(split_synthetic_speech(text)) == 3


@pytest.mark.model
def test_unpunctuated_speech_is_split_at_pauses_between_clauses():
    text = "we went to see the _ _ _ _ _ _ new film last night _ _ _ "
    text += "and it was not as good as we had been told"

    assert format_segments(split_synthetic_speech(text)) == (
        "we went to see the new film last night | and it was not as good as we had been told"
    )


@pytest.mark.model
@pytest.mark.parametrize(
    ("texts", "pause", "expected"),
    [
        (
            ("It was long. I do think it is", "worth seeing. Go see it."),
            0.4,
            "It was long. | I do think it is worth seeing. | Go see it.",
        ),
        (
            ("I was quite surprised.", "at how good it was."),
            0.4,
            "I was quite surprised. at how good it was.",
        ),
        (
            ("I was quite surprised.", "It was so good."),
            0.4,
            "I was quite surprised. | It was so good.",
        ),
        (
            ("I do think it is", "worth seeing again."),
            3.0,
            "I do think it is | worth seeing again.",
        ),
        (("i think that it was not", "good at all"), 0.4, "i think that it was not good at all"),
        (
            ("i think that it was fine", "the end was bad"),
            0.4,
            "i think that it was fine | the end was bad",
        ),
    ],
)
def test_a_sentence_continues_across_a_short_pause(texts, pause, expected):
    assert format_segments(split_synthetic_speech(*texts, pause=pause)) == expected


UTTERANCE = st.lists(
    st.sampled_from(["good", "bad.", "So", "the", "_ _ _ _ and"]), min_size=1, max_size=60
)


@pytest.mark.model
@given(st.lists(UTTERANCE.map(" ".join), min_size=1, max_size=4), st.sampled_from([0.0, 0.33, 2.0]))
def test_every_word_is_kept_once_with_its_audio(texts, pause):
    sentences = split_synthetic_speech(*texts, pause=pause)

    expected_words = " ".join(texts).replace("_", "").split()
    assert format_segments(sentences).replace(" |", "").split() == expected_words
    boundaries = [
        time
        for sentence in sentences
        for time in (sentence.acoustics.start, sentence.acoustics.end)
    ]
    assert boundaries == sorted(boundaries)
    for sentence in sentences:
        audio = sentence.acoustics
        assert len(flatten_words(sentence.normalized_words)) <= MAX_SEGMENT_WORDS
        decoded_words = decode_ctc_greedy(audio.ctc_log_probs)
        assert [word.text for word in decoded_words] == sentence.normalized_words
        assert (
            audio.start - 1e-3
            <= sentence.words[0].start
            < sentence.words[-1].end
            <= audio.end + 1e-3
        )
        assert len(audio.waveform) / 16_000 == pytest.approx(audio.end - audio.start, abs=1e-3)
        assert (
            audio.start - 0.1
            < sentence.audio.times[0]
            <= sentence.audio.times[-1]
            < audio.end + 0.1
        )


def test_each_sentence_of_a_paragraph_scores_as_it_does_alone(analyzer):
    texts = ["The staff were lovely.", "Our room was filthy.", "Breakfast is at eight."]

    analysis = analyzer.analyze(text=" ".join(texts))

    separate_scores = [analyzer.analyze(text=text).score for text in texts]
    assert [segment.score for segment in analysis.segments] == pytest.approx(
        separate_scores, abs=1e-3
    )
    assert separate_scores[1] < -1 < separate_scores[2] < 1 < separate_scores[0]


def test_a_full_review_has_one_segment_for_each_opinion(analyzer, corpus):
    analysis = analyzer.analyze(corpus / "whole" / "ZAIRrfG22O0.mp4")

    assert 12 <= len(analysis.segments) <= 20
    (index,) = (
        index for index, segment in enumerate(analysis.segments) if "waste of time" in segment.text
    )
    segment = analysis.segments[index]
    assert (len(segment.words), segment.modalities) == (6, ("text", "audio", "video"))
    assert segment.score < -2
    assert (
        segment.start - 1
        < segment.internals.video_times.min()
        <= segment.internals.video_times.max()
        < segment.end + 1
    )
    edited = analyzer.revise(analysis, Revision(texts={index: "It was a great use of time."}))
    assert edited.segments[index].score > 1
    assert edited.segments[index + 1] is analysis.segments[index + 1]
