"""Building, saving, loading and resuming runs."""

import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mswohhf import Item, Revision, figures, load, make_run, save
from mswohhf.core.errors import RunFileError
from mswohhf.workbench.run_builder import RunBuilder

FORMAT_1_RUN_PATH = Path(__file__).parents[1] / "formats" / "1.run"


@pytest.fixture(scope="module")
def run_path(analyzer, video_path, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    rows = [
        f"a,{video_path},,2.6,,Ann,x",
        f"b,{video_path.with_name('cool.flac')},,2,The ending is really cool,Bo,y",
        "b,,So dull,-2,So dull,Bo,=1",
        "c,gone.wav,,1,,,",
    ]
    (directory / "t.csv").write_text(
        "\n".join(["id,file,text,label,reference,Speaker,score", *rows])
    )
    make_run(directory / "t.csv", asr="wav2vec2", save=directory / "t.run", analyzer=analyzer)
    return directory / "t.run"


def test_saved_run_matches_its_table_and_a_new_analysis(analyzer, run_path, video_path):
    run, new_analysis = load(run_path), analyzer.analyze(video_path, asr="wav2vec2")
    saved_analysis, frame = run.analyses[0], run.to_dataframe()

    assert saved_analysis.to_dict() == replace(new_analysis, id="a").to_dict()
    np.testing.assert_allclose(
        saved_analysis.segments[0].internals.word_attention,
        new_analysis.segments[0].internals.word_attention,
        atol=1e-4,
    )
    assert frame[["id", "Speaker", "score (table)"]].values.tolist()[:3] == [
        ["a", "Ann", "x"],
        ["b", "Bo", "y"],
        ["b (2)", "Bo", "=1"],
    ]
    assert frame.score.tolist()[:3] == [analysis.score for analysis in run.analyses]
    assert ("no file" in frame.failure[3], len(frame.sha256[0]), len(run.inputs)) == (True, 64, 1)
    reference_analysis = analyzer.analyze(
        video_path.with_name("cool.flac"), text="The ending is really cool", mswom="off"
    )
    assert run.records[1].reference_score == pytest.approx(reference_analysis.score, abs=1e-3)


def test_run_loads_and_renders_without_models_or_pickle(run_path):
    script = (
        "import sys, pickle, mswohhf; from mswohhf import figures;"
        "pickle.loads = pickle.load = None;"
        "analysis = mswohhf.load(sys.argv[1]).analyses[0];"
        "figures.tam_figure(analysis), figures.cafm_figure(analysis);"
        "figures.moments_html(analysis);"
        "assert not {'torch', 'onnxruntime'} & {*sys.modules}"
    )
    assert subprocess.run([sys.executable, "-c", script, run_path], check=False).returncode == 0


def test_saved_analysis_can_be_revised(analyzer, run_path):
    saved_analysis = load(run_path).analyses[1]
    rejected = analyzer.revise(
        saved_analysis, Revision(decisions={(0, saved_analysis.list_corrections()[0].start): False})
    )
    assert rejected.score == pytest.approx(saved_analysis.uncorrected_score, abs=0.05)


def test_format_1_run_loads():
    run = load(FORMAT_1_RUN_PATH)
    clip, text = run.analyses

    assert [
        (record.id, record.label, record.columns, record.corrected_text) for record in run.records
    ] == [
        ("cool", 2.0, {"speaker": "ljspeech"}, "the ending is really cool"),
        ("typed", None, {}, "So dull."),
    ]
    assert (clip.segments[0].doubts[0].candidates[0].text, text.score < -1) == ("cool", True)
    assert figures.tam_figure(clip).data
    comparison = run.load_bundle(run.records[0]).method_comparisons[0][0]
    assert comparison.opinions["listening"].choice == "cool"


def test_corrupt_file_is_rejected_by_name_or_loads_unchanged(tmp_path):
    original, expected, rng = (
        FORMAT_1_RUN_PATH.read_bytes(),
        load(FORMAT_1_RUN_PATH),
        random.Random(0),
    )
    corrupted_contents = [
        original[:offset] + bytes([original[offset] ^ 0x55]) + original[offset + 1 :]
        for offset in rng.sample(range(len(original)), 150)
    ]
    rejection_count = 0
    for content in (b"", b"id,score", original[:100], original[:-5000], *corrupted_contents):
        (file := tmp_path / "mine.run").write_bytes(content)
        try:
            run = load(file)
        except RunFileError as error:
            rejection_count += "mine.run" in str(error)
        else:
            assert run.records == expected.records
            assert [analysis.to_dict() for analysis in run.analyses] == [
                analysis.to_dict() for analysis in expected.analyses
            ]
    assert rejection_count > 100


def test_large_run_loads_lazily_and_oversized_run_is_rejected(monkeypatch, set_limits):
    monkeypatch.setattr("mswohhf.workbench.run_file._MAX_IN_MEMORY_BYTES", 0)
    assert load(FORMAT_1_RUN_PATH).analyses[-1].transcript == "So dull."
    set_limits(max_run_bytes=1000)
    with pytest.raises(RunFileError, match="the limit"):
        load(FORMAT_1_RUN_PATH)


def test_save_is_atomic_and_replaces_only_supported_runs(tmp_path):
    run = load(FORMAT_1_RUN_PATH)
    newer_path = shutil.copy(FORMAT_1_RUN_PATH, tmp_path / "newer")
    supported_path = shutil.copy(FORMAT_1_RUN_PATH, tmp_path / "supported")
    with closing(sqlite3.connect(newer_path)) as database:
        database.execute("PRAGMA user_version = 2")
    notes = shutil.copy(FORMAT_1_RUN_PATH.parents[1] / "release-0.1.0" / "notes.sqlite", tmp_path)
    original_contents = {file: file.read_bytes() for file in tmp_path.iterdir()}

    def raise_interrupt(_):
        raise KeyboardInterrupt

    for target, message in (
        (newer_path, "newer mswohhf"),
        (notes, "not a run"),
        (tmp_path, "not a run"),
    ):
        with pytest.raises(RunFileError, match=message):
            save(run, target)
    with pytest.raises(KeyboardInterrupt):
        save(replace(run, read_serialized_analysis=raise_interrupt), supported_path)

    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == original_contents


def test_cached_rows_are_reused_after_an_interruption_or_a_change(analyzer, tmp_path):
    items, file = [Item(str(n), text=f"It was good {n}") for n in range(24)], tmp_path / "a.run"

    def count_reused_rows(items, **options):
        builder = RunBuilder(analyzer, items, "t", **options)
        assert [bundle.analysis.id for _, bundle in builder.run_and_save(file)] == [
            item.id for item in items
        ]
        return builder.reused_count

    next(results := RunBuilder(analyzer, items, "t").run_and_save(file))
    results.close()
    with pytest.raises(RunFileError, match="interrupted"):
        load(file)

    assert 10 < count_reused_rows(items) < 24
    assert (
        count_reused_rows(
            [Item("new", text="So dull"), *(replace(item, label=1.0) for item in items)]
        )
        == 24
    )
    assert [record.label for record in load(file).records] == [None, *[1.0] * 24]
    assert count_reused_rows(items[:2], mswom="off") == 0
    assert [*tmp_path.iterdir()] == [file]
