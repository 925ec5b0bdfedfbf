"""Parsing of SRT, WebVTT and JSON transcripts."""

import json

import pytest

from mswohhf.core.errors import InputError
from mswohhf.core.segment import SubtitleCue
from mswohhf.media.subtitles import parse_transcript

EXPECTED_CUES = (SubtitleCue(1.0, 2.5, "It wasn't good & I <3 it"), SubtitleCue(63.0, 64.0, "2"))
SRT = (
    "1\n00:00:01,000 --> 00:00:02,500\n{\\an8}<i>It wasn't</i> good\n& I <3 it\n\n"
    "2\n00:01:03,000 --> 00:01:04,000\n2\n"
)
VTT = """WEBVTT - a title

NOTE not speech
at all

opening
00:01.000 --> 00:02.500 align:start
<v Ann>[music] It wasn't <c.loud>good</c> &amp; I &lt;3 it

NOTE nor this

00:00:03.000 --> 00:00:04.000
(LAUGHTER)

01:03.000 --> 01:04.000
2
"""
JSON_SEGMENTS = [
    {"start": cue.start, "end": cue.end, "text": f" {cue.text}"} for cue in EXPECTED_CUES
]


@pytest.mark.parametrize(
    "content",
    [
        SRT.encode(),
        SRT.replace("\n", "\r\n").encode("utf-16"),
        SRT.replace("\n\n", "\n").replace(",", ".").encode("utf-8-sig"),
        VTT.encode("utf-8-sig"),
        SRT.replace("good", "\x1b[32mgood\x1b[0m\0").encode(),
        json.dumps({"text": "ignored", "segments": JSON_SEGMENTS}).encode(),
        json.dumps(
            {"chunks": [{"timestamp": cue[:2], "text": cue.text} for cue in EXPECTED_CUES]}
        ).encode(),
        json.dumps(
            {
                "transcription": [
                    {"offsets": {"from": 1000 * start, "to": 1000 * end}, "text": text}
                    for start, end, text in EXPECTED_CUES
                ]
            }
        ).encode(),
    ],
)
def test_all_transcript_formats_parse_to_same_cues(content):
    assert parse_transcript(content) == EXPECTED_CUES


def test_rolling_captions_are_deduplicated_and_real_repeats_are_kept():
    rolling = (
        "WEBVTT\n\n00:00.000 --> 00:01.000\n \nso<00:00.500><c> good</c>\n\n"
        "00:01.000 --> 00:01.010\nso good\n \n\n00:01.010 --> 00:02.000\nso good\nreally\n"
    )
    repeated = "00:00:00,000 --> 00:00:01,000\nNo.\n\n00:00:01,000 --> 00:00:02,000\nNo.\n"

    assert [cue.text for cue in parse_transcript(rolling.encode())] == ["so good", "really"]
    assert [cue.text for cue in parse_transcript(repeated.encode())] == ["No.", "No."]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("just words", "no timed words"),
        ('{"a": 1}', "not Whisper's JSON"),
        (SRT.replace("04,000", "x"), "Line 7"),
    ],
)
def test_invalid_transcript_error_names_the_cause(content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_transcript(content.encode())
