"""Tests of `mswohhf analyze`."""

import csv
import io
import json
import re
import subprocess
import sys

import pytest


@pytest.mark.model
def test_json_has_one_line_per_input_in_order_and_a_failure_affects_no_other(tmp_path, video_path):
    (tmp_path / "t.csv").write_text("id,text\na,What a waste of time.\n")
    (tmp_path / "bad.mp4").write_text("no clip")
    arguments = ["analyze", "t.csv", "bad.mp4", str(video_path), "--json", "--without", "video"]

    process = subprocess.run(
        [sys.executable, "-m", "mswohhf", *arguments],
        cwd=tmp_path,
        capture_output=True,
        check=False,
    )

    text_result, failure, clip_result = map(json.loads, process.stdout.splitlines())
    assert process.returncode == 1
    assert b"Traceback" not in process.stderr
    assert (text_result["id"], text_result["transcript"]) == ("a", "What a waste of time.")
    assert text_result["score"] < -1
    expected_word = {"text": "waste", "start": None, "corrected": None}
    assert text_result["segments"][0]["words"][2].items() >= expected_word.items()
    assert failure.keys() == {"id", "error"}
    clip_segment = clip_result["segments"][0]
    assert clip_segment["modalities"] == ["text", "audio"]
    assert clip_segment["words"][0].keys() >= {"text", "start", "end", "corrected", "confidence"}


def test_a_video_prints_its_transcript_and_a_score_from_three_modalities(run_cli, mosi_video_path):
    exit_status, stdout, _ = run_cli("analyze", mosi_video_path)

    assert exit_status == 0
    assert "positive (from text, audio, video)" in stdout
    assert "it was really good" in stdout


def test_ladder_prints_the_decision_of_every_correction_method(run_cli, video_path):
    arguments = "analyze", video_path.with_name("cool.flac"), "--asr", "wav2vec2", "--ladder"

    text_output = run_cli(*arguments)[1]
    result = json.loads(run_cli(*arguments, "--json")[1])

    ((comparison,),) = (segment["ladders"] for segment in result["segments"])
    steps = comparison["steps"]
    assert [step["mswom"] for step in steps] == ["off", "paper", "sound-alike", "listening"]
    assert steps[-1]["score"] == result["score"]
    assert all(step["reason"] in text_output for step in steps)
    assert "as Parakeet heard it" in text_output


def test_effects_prints_the_contributions_and_the_ablations(run_cli, video_path):
    arguments = "analyze", video_path.with_name("boring.flac"), "--effects"

    text_output = run_cli(*arguments)[1]
    (segment,) = json.loads(run_cli(*arguments, "--json")[1])["segments"]

    effects = segment["effects"]
    assert sum(effects["parts"].values()) == pytest.approx(segment["score"], abs=0.002)
    most_negative_word, _ = max(effects["without_word"], key=lambda pair: pair[1])
    assert most_negative_word == "boring"
    assert effects["without_frames"].keys() == {"audio"}
    for expected_phrase in ("from the voice", "No face", "most attended fifth"):
        assert expected_phrase in text_output


def test_an_escape_sequence_in_a_table_does_not_reach_the_terminal(run_cli, tmp_path):
    (tmp_path / "t.csv").write_text("id,text\n\x1b[2Jx,good\n")

    exit_status, stdout, _ = run_cli("analyze", tmp_path / "t.csv")

    assert exit_status == 0
    assert stdout.startswith(" [2Jx: +")
    assert "\x1b" not in stdout


def test_each_recognizer_gives_a_result(run_cli, video_path):
    recognizer_options = "--asr", "wav2vec2", "--asr", "parakeet"

    _, stdout, _ = run_cli(
        "analyze", video_path.with_name("cool.flac"), *recognizer_options, "--json"
    )

    recognizers = [json.loads(line)["recogniser"] for line in stdout.splitlines()]
    assert recognizers == ["wav2vec2", "parakeet"]


def test_every_format_contains_the_corrected_words(run_cli, video_path):
    arguments = "analyze", video_path.with_name("cool.flac"), "--asr", "wav2vec2", "--format"

    srt, vtt, txt, table = (run_cli(*arguments, name)[1] for name in ("srt", "vtt", "txt", "csv"))

    assert re.fullmatch(
        r"1\n00:00:0\d,\d{3} --> 00:00:0\d,\d{3}\nthe ending is really cool\n\n", srt
    )
    assert vtt == "WEBVTT\n\n" + srt.replace(",", ".")
    assert txt == "the ending is really cool\n"
    (row,) = csv.DictReader(io.StringIO(table))
    assert (row["text"][-4:], row["corrected"][-4:]) == ("fool", "cool")


def test_text_is_scored_but_has_no_subtitles(run_cli):
    arguments = "analyze", "--text", "What a waste"

    result = json.loads(run_cli(*arguments, "--json")[1])
    exit_status, _, stderr = run_cli(*arguments, "--format", "srt")

    assert result["score"] < -1
    assert exit_status == 1
    assert "no timed words" in stderr
