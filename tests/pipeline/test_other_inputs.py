"""Arrays, spans of a file, subtitles and audio streams."""

import numpy as np
import pytest
from clips import write_clip
from scipy.signal import resample_poly

from mswohhf import Item
from mswohhf.core.errors import InputError
from mswohhf.media.subtitles import parse_transcript
from mswohhf.workbench.transcripts import format_transcript


def test_an_array_of_any_shape_and_type_is_scored_as_its_file_is(
    analyzer, speech_waveform, speech_analysis
):
    stereo = np.repeat(resample_poly(speech_waveform, 441, 160)[:, None], 2, 1)

    for analysis in (
        analyzer.analyze((stereo * 32767).astype(np.int16), sample_rate=44_100),
        analyzer.analyze((speech_waveform, 16_000)),
    ):
        assert analysis.flatten_words_and_doubts() == speech_analysis.flatten_words_and_doubts()
        assert analysis.score == pytest.approx(speech_analysis.score, abs=0.1)
    with pytest.raises(InputError, match="sample_rate"):
        analyzer.analyze(speech_waveform)


def test_a_span_selects_the_words_and_the_frames(analyzer, corpus, video_path):
    items = [
        Item("late", video_path, span=(1.9, np.inf)),
        Item("in ms", video_path, span=(0, 4000)),
    ]

    late_span, failure = analyzer.analyze_many(items)

    (segment,) = late_span.segments
    assert ("enjoyed" in late_span.transcript, "wonderful" in late_span.transcript) == (False, True)
    assert min(segment.start, segment.words[0].start, *segment.internals.video_times) >= 1.9
    assert "4000 s, is past the end of the clip" in failure.error


def test_subtitles_are_aligned_by_time_and_exported_with_corrections(
    analyzer, tmp_path, speech_waveform
):
    clip = write_clip(tmp_path / "long.wav", np.tile(np.pad(speech_waveform, (0, 48_000)), 3))
    cue_text = "I really enjoyed this <b>film</b>, and the ending was wonder full."
    (file := tmp_path / "a.vtt").write_text(
        f"WEBVTT\n\n00:14.000 --> 00:18.000\n{cue_text.replace('<', '&lt;')}\n"
    )

    analysis = analyzer.analyze(clip, transcript=file)

    assert analysis.transcript == cue_text
    for subtitle_format in ("srt", "vtt"):
        cues = parse_transcript(format_transcript(analysis, subtitle_format).encode())
        assert " ".join(cue.text for cue in cues) == analysis.corrected_transcript
        assert 14 < cues[0].start < cues[-1].end < 19
        assert "<b>" not in format_transcript(analysis, subtitle_format)
    file.write_text("WEBVTT\n\n09:14.000 --> 09:18.000\nlate\n")
    with pytest.raises(InputError, match="another clip's"):
        analyzer.analyze(clip, transcript=file)


def test_each_sentence_of_a_stream_comes_within_a_second_of_its_end(
    analyzer, speech_waveform, speech_analysis
):
    pcm = (np.tile(np.pad(speech_waveform, (0, 24_000)), 2) * 32767).astype("<i2").tobytes()
    sent_seconds = []

    def generate_chunks():
        for offset in range(0, len(pcm), 4801):
            sent_seconds.append((offset + 4801) / 32_000)
            yield pcm[offset : offset + 4801]

    results = [
        (analysis, sent_seconds[-1]) for analysis in analyzer.listen(generate_chunks(), 16_000)
    ]

    assert [analysis.segments[0].source.normalized_words for analysis, _ in results] == [
        speech_analysis.segments[0].source.normalized_words
    ] * 2
    assert all(
        0 < emit_time - analysis.segments[0].words[-1].end < 1 for analysis, emit_time in results
    )
