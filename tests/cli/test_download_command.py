"""Tests of `mswohhf download`."""

from pathlib import Path


def test_download_prints_the_path_of_every_model_and_table(run_cli, corpus):
    exit_status, stdout, _ = run_cli("download")

    paths = dict(line.split(": ") for line in stdout.splitlines())
    assert (exit_status, len(paths)) == (0, 13)
    assert paths.keys() >= {"Whisper", "Parakeet", "FacebookAI/roberta-base", "mosi/label.csv"}
    assert all(Path(path).exists() for path in paths.values())
