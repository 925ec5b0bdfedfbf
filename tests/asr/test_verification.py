"""Transcript verification: all of the speech is transcribed, exactly once."""

import pytest
from clips import create_utterance_audio, synthesize_speech, write_clip
from hypothesis import given, settings
from hypothesis import strategies as st
from speech_checks import normalize_transcript

from mswohhf.asr.verification import TranscriptVerifier
from mswohhf.core.segment import Word, slice_waveform
from mswohhf.media.clip import read_clip


@pytest.mark.parametrize(
    ("video_id", "start", "end", "ending"),
    [
        ("Bfr499ggo-0", 42.8, 49.7, "cut the wedding at the beginning"),
        ("Jkswaaud0hk", 33.0, 47.0, "it was a fun picture"),
        ("ZAIRrfG22O0", 28.4, 37.2, "saving your money"),
    ],
)
def test_a_clip_that_starts_mid_sentence_is_transcribed_to_its_end(
    analyzer, corpus, tmp_path, video_id, start, end, ending
):
    waveform = slice_waveform(read_clip(corpus / "whole" / f"{video_id}.mp4").waveform, start, end)

    analysis = analyzer.analyze(write_clip(tmp_path / "a.wav", waveform))

    assert ending in normalize_transcript(analysis)


def test_an_audio_dropout_causes_no_loop(analyzer, corpus, tmp_path):
    waveform = read_clip(corpus / "mosi" / "Raw" / "8OtFthrtaJM" / "6.mp4").waveform
    waveform[54_400:83_200] = 0

    hypothesis = normalize_transcript(analyzer.analyze(write_clip(tmp_path / "a.wav", waveform)))

    assert hypothesis.count("terrible") <= 2
    assert hypothesis.endswith("than inception")


@pytest.mark.parametrize("repeat_count", [3, 6])
def test_a_spoken_repetition_is_kept(analyzer, tmp_path, repeat_count):
    clip = synthesize_speech(
        tmp_path / "a.wav", "It was " + "terrible, " * repeat_count + "I say", "en-gb"
    )

    assert normalize_transcript(analyzer.analyze(clip)).count("terrible") == repeat_count


def build_words(text):
    return [*map(Word, text.split())]


@pytest.mark.model
@settings(max_examples=30)
@given(st.sampled_from(["no", "awful", "it was so bad"]), st.integers(1, 5), st.integers(0, 30))
def test_a_loop_is_reduced_to_the_spoken_repeat_count(phrase, spoken_count, extra_count):
    before, after = "the commercial makes", "mistake of saying that"
    verifier = TranscriptVerifier(
        create_utterance_audio(f"{before} {f'{phrase} ' * spoken_count}{after}")
    )
    looped = build_words(
        f"{before} {f'{phrase} ' * (spoken_count + (extra_count and extra_count + 3))}{after}"
    )

    repaired = verifier.repair_transcript(looped, lambda _: [], None)

    assert repaired == build_words(f"{before} {f'{phrase} ' * spoken_count}{after}")


@pytest.mark.model
def test_skipped_speech_is_transcribed_separately_or_else_reported():
    before, skipped = "at first it was fine", "then evrything went wrong again"
    verifier = TranscriptVerifier(create_utterance_audio(f"{before} {skipped} but we stayed"))
    draft, transcribed_seconds = build_words("at first it was fine but we stayed"), []

    def transcribe(waveform):
        transcribed_seconds.append(len(waveform) / 16_000)
        return build_words("then everything went wrong again")

    repaired = verifier.repair_transcript(draft, transcribe, None)

    assert repaired == build_words(
        "at first it was fine then everything went wrong again but we stayed"
    )
    start, end = (create_utterance_audio(text).end for text in (before, f"{before} {skipped}"))
    assert transcribed_seconds == [pytest.approx(end - start, abs=0.1)]
    assert verifier.find_untranscribed_spans(repaired) == []
    assert (
        verifier.repair_transcript(draft, lambda _: build_words("Thank you for your visit"), None)
        == draft
    )
    assert verifier.find_untranscribed_spans(draft) == [pytest.approx((start, end), abs=0.1)]


@pytest.mark.model
@pytest.mark.parametrize(("last_word", "is_recovered"), [("boring", True), ("because", False)])
def test_a_missing_last_word_is_recovered_only_if_it_has_sentiment(last_word, is_recovered):
    draft = build_words("the second half was")

    repaired = TranscriptVerifier(
        create_utterance_audio(f"the second half was {last_word}")
    ).repair_transcript(draft, lambda _: build_words(last_word))

    assert repaired == draft + build_words(last_word) * is_recovered
