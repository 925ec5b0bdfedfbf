"""Released files are rewritten unchanged, and a file with a renamed key is rejected."""

import io
import json
import shutil
import sqlite3
import zipfile
from compression import zstd
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from mswohhf import LessonSet, load, save
from mswohhf.core.errors import InputError, RunFileError
from mswohhf.evaluation.metrics import Metrics
from mswohhf.models.checkpoint import METADATA_FILE, Checkpoint
from mswohhf.serialization.base import to_builtins
from mswohhf.serialization.checkpoint import ProvenanceSchema, encode_checkpoint
from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.teaching.lesson_set import LessonEntry
from mswohhf.training.checkpoint_writer import TrainingSummary, write_checkpoint_metadata
from mswohhf.training.recipe import RECIPES
from mswohhf.workbench.analysis_bundle import deserialize_analysis, serialize_analysis
from mswohhf.workbench.journal import Journal
from mswohhf.workbench.run_file import compute_checksum

FORMATS = Path(__file__).parents[1] / "formats"
RUN_FILE = FORMATS / "1.run"


def read_tables(file):
    with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as database:
        return [[*database.execute(f"SELECT * FROM {table}")] for table in ("run", "analyses")]


def build_lesson_zip(manifest):
    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        archive.writestr("lesson.json", json.dumps(manifest))
    return output.getvalue()


def test_released_run_is_rewritten_unchanged(tmp_path):
    save(load(RUN_FILE), tmp_path / "copy.run")

    assert read_tables(tmp_path / "copy.run") == read_tables(RUN_FILE)
    for _, content, _ in read_tables(RUN_FILE)[1]:
        assert zstd.decompress(
            serialize_analysis(deserialize_analysis(content))
        ) == zstd.decompress(content)


def test_released_lesson_manifest_is_rewritten_unchanged():
    rewritten = io.BytesIO(LessonSet.load(FORMATS / "1.lesson").to_bytes())

    with zipfile.ZipFile(rewritten) as actual, zipfile.ZipFile(FORMATS / "1.lesson") as expected:
        assert actual.read("lesson.json") == expected.read("lesson.json")


@pytest.mark.parametrize("name", ["default", "paper"])
def test_shipped_checkpoint_metadata_is_rewritten_unchanged(name):
    checkpoint = Checkpoint.open(name)

    expected = (checkpoint.directory / METADATA_FILE).read_text("utf-8")
    assert encode_checkpoint(checkpoint.metadata) == expected


@pytest.mark.parametrize("name", ["default", "paper"])
def test_recipe_is_written_as_in_the_shipped_checkpoint(name, tmp_path):
    shipped = Checkpoint.open(name)
    summary = TrainingSummary(
        recipe=replace(RECIPES[name], reuses_corrector=True),
        modalities=shipped.modalities,
        provenance=ProvenanceSchema(**shipped.provenance),
        data_checksums=shipped.data_checksums,
        loss_curves=shipped.loss_curves,
        training_ids=shipped.training_ids,
    )
    validation_metrics = {
        set_name: Metrics(*to_builtins(metrics).values())
        for set_name, metrics in shipped.validation_metrics.items()
    }

    write_checkpoint_metadata(tmp_path, summary, validation_metrics)

    assert Checkpoint.open(tmp_path).metadata == msgspec.structs.replace(
        shipped.metadata, files={}, made_by=Checkpoint.open(tmp_path).metadata.made_by
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"label":', b'"target":', "unknown field `target`"),
        (b'"trained_on":false,', b"", "missing required field `trained_on`"),
    ],
)
def test_run_with_unknown_or_missing_key_is_rejected(tmp_path, old, new, message):
    file = shutil.copy(RUN_FILE, tmp_path)
    ((metadata, records, _),) = read_tables(RUN_FILE)[0]
    records = records.replace(old, new)
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(
            "UPDATE run SET records = ?, crc = ?", [records, compute_checksum(metadata, records)]
        )

    with pytest.raises(RunFileError, match=message):
        load(file)


def test_analysis_with_renamed_key_is_rejected():
    content = zstd.decompress(read_tables(RUN_FILE)[1][0][1])

    with pytest.raises(ValueError, match="unknown field `biased`"):
        deserialize_analysis(zstd.compress(content.replace(b"guided", b"biased")))


def test_journal_skips_a_record_with_another_schema(tmp_path):
    record, file = load(RUN_FILE).records[0], tmp_path / "a.partial"
    Journal(file).add_rows([(record, b"")])
    with closing(sqlite3.connect(file)) as database, database:
        row = "other", b"{}", b"", compute_checksum(b"{}", b"")
        database.execute("INSERT INTO rows VALUES (?, ?, ?, ?)", row)

    assert Journal(file).read_records() == {record.cache_key: record}


def test_handwritten_lesson_may_omit_keys_but_not_misspell_them():
    request = {"name": "Pun", "text": "a waist of time", "checkpoint": "paper"}
    manifest = {"format_version": 1, "entries": [{"take": request}]}

    expected = LessonSet(entries=(LessonEntry(AnalysisRequest("Pun", text="a waist of time")),))
    assert LessonSet.from_bytes(build_lesson_zip(manifest), "a.lesson") == expected
    with pytest.raises(InputError, match="unknown field `titel`"):
        LessonSet.from_bytes(build_lesson_zip(manifest | {"titel": "Puns"}), "a.lesson")
