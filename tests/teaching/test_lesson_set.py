"""Saving, loading and validating lesson sets."""

import io
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from mswohhf import Degradation
from mswohhf.core.errors import InputError
from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.teaching.lesson_set import LessonEntry, LessonSet

DEGRADATION = Degradation(snr_db=5.0, dropout=(0.5, 0.6))
LESSON_SET = LessonSet(
    "Café <b>",
    (
        LessonEntry(
            AnalysisRequest(
                "a.wav", b"RIFF", asr="wav2vec2", degradation=DEGRADATION, reference="so"
            ),
            "Why?",
        ),
        LessonEntry(AnalysisRequest("Typed text", text="a waist of time")),
    ),
)


def replace_in_archive(old, new):
    source = zipfile.ZipFile(io.BytesIO(LESSON_SET.to_bytes()))
    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(old, new))
    return output.getvalue()


def test_lesson_set_round_trips_and_format_1_loads(tmp_path):
    for lesson_set in (replace(LESSON_SET, title="first"), LESSON_SET):
        lesson_set.save(tmp_path / "a.lesson")

    assert LessonSet.load(tmp_path / "a.lesson") == LESSON_SET
    assert LessonSet.load(Path(__file__).parents[1] / "formats" / "1.lesson") == LESSON_SET


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"text", "damaged"),
        (replace_in_archive(b'"format_version": 1', b'"format_version": 2'), "newer mswohhf"),
        (replace_in_archive(b"wav2vec2", b"someone/model"), "only the built-in"),
        (replace_in_archive(b'"reverb_seconds": 0.0', b'"reverb_seconds": 1e9'), "out of range"),
        (replace_in_archive(b'"Why?"', b"7"), "is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_lesson_set_is_rejected_by_name(content, message):
    with pytest.raises(InputError, match=rf"mine\.lesson.*{message}"):
        LessonSet.from_bytes(content, "mine.lesson")


def test_lesson_command_converts_a_table_and_overwrites_no_other_file(
    run_cli, tmp_path, video_path
):
    (table_path := tmp_path / "week 1.csv").write_text(
        f"file,text,Question\n{video_path},,Pleased?\n,So dull,Why?\n"
    )

    assert run_cli("lesson", table_path, "--out", tmp_path / "a.lesson")[0] == 0
    assert run_cli("lesson", table_path, "--out", table_path)[0] == 1

    clip_entry, text_entry = LessonSet.load(tmp_path / "a.lesson").entries
    assert (clip_entry.request.media, clip_entry.question, text_entry.request.text) == (
        video_path.read_bytes(),
        "Pleased?",
        "So dull",
    )
    assert "2. So dull  Why?" in run_cli("lesson", tmp_path / "a.lesson")[1]
