"""The JSON and CSV output, and the keys of a new run, for the bundled clips and for typed text.

The inputs are those whose words and best candidates are the same with VNNI and with AVX2.
"""

import csv
import json
import shutil

import pytest
from in_process_cli import limit_stress_trials
from raw_storage import read_run

from mswohhf import Analyzer, Revision

TABLE = """id,file,text,label,reference,speaker
misrecognized,cool.flac,,2,The ending is really cool.,Ada
clip and text,evening.flac,That was a lovely evening.,2,,Ada
text,,"Not bad at all, 9/10!",1.5,,Bo
failure,missing.flac,,0,,Bo
"""
# The keys of these mappings are data, not field names.
DATA_KEYED_FIELDS = {"analyses", "inputs", "columns", "opinions", "scores"}
DATA_KEYED_FIELDS |= {"without_modality", "parts", "without_frames"}


def parse_results(output):
    """Parse JSON lines. A failure's wording is not part of the snapshot."""
    results = map(json.loads, output.splitlines())
    return [result | {"error": "MESSAGE"} if "error" in result else result for result in results]


def collect_keys(value, path=""):
    """Return the set of (path, ordered keys) pairs of all mappings in decoded content."""
    if isinstance(value, list):
        return {pair for child in value for pair in collect_keys(child, path)}
    if not isinstance(value, dict):
        return set()
    if path.rpartition("/")[2] in DATA_KEYED_FIELDS:
        return collect_keys([*value.values()], f"{path}/*")
    children = (collect_keys(child, f"{path}/{key}") for key, child in value.items())
    return {(path, tuple(value))}.union(*children)


def describe_analysis(analyzer, analysis):
    return {
        "analysis": analysis.to_dict(),
        "effects": analyzer.effects(analysis).to_dict(),
        "ladders": [ladder.to_dict() for ladder in analyzer.ladders(analysis)],
    }


@pytest.fixture(scope="module")
def directory(tmp_path_factory, assets_directory):
    directory = tmp_path_factory.mktemp("output")
    (directory / "table.csv").write_text(TABLE)
    for name in ("cool.flac", "evening.flac"):
        shutil.copy(assets_directory / name, directory)
    return directory


@pytest.fixture(scope="module")
def command_output(directory, run_command, analyzer):
    """The stdout of one `analyze` command, which also saves `table.run` in `directory`."""
    options = "--asr=wav2vec2", "--json", "--effects", "--ladder", "--save=table.run"
    return run_command(
        "analyze", "table.csv", *options, directory=directory, analyzer=analyzer, expected_status=1
    )


def test_json_output_with_effects_and_ladders(command_output, assert_snapshot):
    assert_snapshot("analyze-json", parse_results(command_output))


@pytest.mark.usefixtures("command_output")
def test_csv_columns(directory, run_command, assert_snapshot):
    output = run_command("errors", "table.run", "--format=csv", directory=directory)

    rows = [*csv.DictReader(output.removeprefix("\ufeff").splitlines())]
    filled_columns = {row["id"]: [column for column in row if row[column]] for row in rows}
    assert_snapshot("csv-columns", {"columns": [*rows[0]], "filled": filled_columns})


@pytest.mark.usefixtures("command_output")
def test_a_new_run_has_the_stored_keys(directory, fixtures_directory, assert_snapshot):
    run = read_run(directory / "table.run")

    assert collect_keys(run) <= collect_keys(read_run(fixtures_directory / "all-fields.run"))
    # `work` hashes the source code, and `made_by` holds the version.
    records = [record | {"work": len(record["work"])} for record in run["records"]]
    about = run["about"] | {"failures": [row | {"error": ""} for row in run["about"]["failures"]]}
    about["settings"]["made_by"] = about["settings"]["made_by"].split()[0]
    about["inputs"] = [*about["inputs"]]
    assert_snapshot("new-run", {"about": about, "records": records})


def test_keys_of_evaluate_json(directory, run_command, analyzer, assert_snapshot):
    (directory / "labeled.csv").write_text(
        "id,file,text,label,reference,speaker\n"
        "clip,cool.flac,,2,The ending is really cool.,Ada\n"
        "text,,What a waste.,-2,,Bo\n"
    )

    output = run_command(
        "evaluate",
        "labeled.csv",
        "--asr=wav2vec2",
        "--json",
        directory=directory,
        analyzer=analyzer,
    )

    assert_snapshot("evaluate-keys", sorted(collect_keys(parse_results(output))))


def test_keys_of_stress_json(directory, run_command, analyzer, assert_snapshot, monkeypatch):
    (directory / "stress.csv").write_text("id,file,label\nclip,cool.flac,2\ngone,missing.flac,0\n")
    limit_stress_trials(monkeypatch)

    output = run_command(
        "stress", "stress.csv", "--json", directory=directory, analyzer=analyzer, expected_status=1
    )

    clean_trial, degraded_trial, *_, failure = parse_results(output)
    results = [clean_trial, degraded_trial | {"segments": []}, failure]
    assert_snapshot("stress-keys", sorted(collect_keys(results)))


def test_json_after_a_revision(analyzer, assets_directory, assert_snapshot):
    analysis = analyzer.analyze(assets_directory / "cool.flac", asr="wav2vec2")
    revisions = {
        "edited": Revision(texts={0: "the ending is kind of fun"}, modalities=("text",)),
        "rejected": Revision(decisions={(0, 4): False}),
        "uncorrected": Revision(mswom="off"),
    }

    revised = {name: analyzer.revise(analysis, r).to_dict() for name, r in revisions.items()}

    assert_snapshot("revisions", revised)


@pytest.mark.parametrize("asr", ["whisper", "parakeet"])
def test_json_of_other_recognizers(asr, analyzer, assets_directory, assert_snapshot):
    analysis = analyzer.analyze(assets_directory / "evening.flac", asr=asr)

    assert_snapshot(f"recognizer-{asr}", analysis.to_dict())


@pytest.mark.usefixtures("corpus")
def test_json_of_a_video(analyzer, video_path, assert_snapshot):
    """Its words are typed, since Whisper's comma after "film" depends on the CPU."""
    text = "I really enjoyed this film, and the ending was wonderful."

    analysis = analyzer.analyze(video_path, text=text)

    assert_snapshot("video", describe_analysis(analyzer, analysis))


@pytest.mark.model
def test_json_of_the_paper_checkpoint(assets_directory, assert_snapshot):
    analyzer = Analyzer("paper", "cpu")

    clip = analyzer.analyze(assets_directory / "evening.flac", asr="wav2vec2")
    text = analyzer.analyze(text="it was a really wooden performance by him")

    results = {"clip": describe_analysis(analyzer, clip), "text": text.to_dict()}
    # The paper's method has dozens of nearly equal candidates, whose number and order depend on
    # rounding. The snapshot keeps one that is far from the cutoff.
    for fields in (results["clip"]["analysis"], results["text"]):
        (doubt,) = fields["segments"][0]["doubts"]
        doubt["candidates"] = [row for row in doubt["candidates"] if row["text"] == "good"]
    assert_snapshot("paper", results)
