"""Greedy decoding, forced alignment, and the assignment of typed words to utterances."""

import random
from dataclasses import replace

import numpy as np
import pytest
from clips import create_utterance_audio
from hypothesis import given
from hypothesis import strategies as st

from mswohhf.asr.ctc import align_words, decode_characters_greedy
from mswohhf.asr.transcript_alignment import assign_transcript, match_words
from mswohhf.core.segment import CTC_ALPHABET, Segment, Word
from mswohhf.core.text import MAX_SEGMENT_WORDS, flatten_words


@pytest.mark.parametrize("text", ["9" * 500, "so,bad," * 200, "777,777.77 " * 60, "😡👍" * 150])
def test_no_segment_exceeds_the_word_limit_of_the_encoder(text):
    segments = assign_transcript([Segment()], text)

    assert all(
        0 < len(flatten_words(segment.normalized_words)) <= MAX_SEGMENT_WORDS
        for segment in segments
    )
    assert "".join(word.text for segment in segments for word in segment.words) == text.replace(
        " ", ""
    )


@given(st.lists(st.sampled_from(["good", "bad.", "so"]), min_size=1, max_size=400))
def test_long_text_is_split_without_truncation(words):
    segments = assign_transcript([Segment()], " ".join(words))

    assert [word.text for segment in segments for word in segment.words] == words
    assert all(0 < len(segment.words) <= MAX_SEGMENT_WORDS for segment in segments)


def test_greedy_decoding_merges_repeats_unless_a_blank_separates_them():
    alphabet = ["", *"it's god"]
    frames = [0 if letter == "_" else alphabet.index(letter) for letter in "__ii_t's  ggo_oo_d_ "]

    words = decode_characters_greedy(np.log(np.eye(len(alphabet))[frames] * 0.9 + 0.01), alphabet)

    assert [(word.text, round(word.certainty, 2)) for word in words] == [
        ("it's", 0.91),
        ("good", 0.91),
    ]
    frame_letters = [
        "".join(CTC_ALPHABET[letter] for letter in word.character_log_probs.argmax(1))
        for word in words
    ]
    assert frame_letters == ["__ii_t_s", "  ggo_oo_d_ "]


@pytest.mark.model
def test_a_text_is_aligned_even_where_it_differs_from_the_audio():
    times = align_words(
        [*map(Word, ["So", "big", "it's"])], create_utterance_audio("_ _ so _ bad _ _ it's", 1.0)
    )

    assert [start for start, _ in times][::2] == pytest.approx([1.16, 1.88])
    assert times[0][1] <= times[1][0] < times[1][1] <= times[2][0]


@pytest.mark.model
@given(
    st.lists(st.sampled_from(["so", "unbelievably", "好", "1,234"]), min_size=1, max_size=9),
    st.integers(0, 3),
)
def test_word_times_increase_and_stay_within_the_audio(texts, padding_frame_count):
    audio = create_utterance_audio("so unbelievably so _ _ _", 1.0)
    audio = replace(
        audio, start=1 + 0.08 * padding_frame_count, end=audio.end - 0.08 * padding_frame_count
    )

    times = align_words([*map(Word, texts)], audio)

    assert (np.diff([audio.start, *np.ravel(times), audio.end]) > -1e-9).all()
    assert all(start < end for start, end in times)


@pytest.mark.model
@pytest.mark.parametrize("first_words", ["it was grate", "twas"])
def test_a_typed_transcript_is_assigned_to_utterances_by_their_content(first_words):
    segments = [
        Segment(acoustics=create_utterance_audio(spoken_text, start))
        for start, spoken_text in ((0.0, first_words + " grate"), (5.0, "then so bad"))
    ]

    assigned_segments = assign_transcript(segments, "It was great, great. Then: so bad!")

    assert [" ".join(segment.normalized_words) for segment in assigned_segments] == [
        "it was great great",
        "then so bad",
    ]
    assert assigned_segments[1].words[0].start == 5.0


COMMON_WORDS = "the and it was a i of to film really".split()


@given(st.integers(0, 999), st.integers(0, 300), st.integers(0, 60))
def test_an_inexact_partial_transcript_matches_its_contiguous_source_words(seed, start, skip_count):
    rng = random.Random(seed)
    hypothesis = [
        rng.choice(COMMON_WORDS)
        if rng.random() < 0.6
        else "".join(rng.sample("bcdfgklmnpaeiou", 5))
        for _ in range(400)
    ]
    expected = [*range(start, start + 15), *range(start + 15 + skip_count, start + 30 + skip_count)]
    transcript = [
        hypothesis[index] if position % 5 != 2 else "xyz" for position, index in enumerate(expected)
    ]

    matches = match_words(transcript, hypothesis).tolist()

    assert matches == sorted(matches)
    assert np.equal(matches, expected).sum() >= 26
