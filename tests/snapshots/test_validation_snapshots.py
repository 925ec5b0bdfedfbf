"""The default checkpoint's scores on MOSI's validation clips. The snapshot holds no corpus text."""

import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest
from rounding import MEAN_SCORE_TOLERANCE, OUTLIER_FRACTION, SCORE_TOLERANCE

from mswohhf import Item

SUBSET_STEP = 8
"""By default, every eighth clip of the snapshot is scored, which keeps the test's time fixed."""


def find_validation_clips(corpus):
    with (corpus / "mosi" / "label.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["mode"] == "valid"]
    clips = {
        f"{row['video_id']}_{row['clip_id']}": Path(row["video_id"], f"{row['clip_id']}.mp4")
        for row in rows
    }
    directory = corpus / "mosi" / "Raw"
    return {key: directory / clip for key, clip in clips.items() if (directory / clip).exists()}


def score_clips(analyzer, clips):
    results = analyzer.analyze_many([Item(key, clip) for key, clip in clips.items()])
    rows = [result.to_dict() for result in results]
    assert not [row for row in rows if "error" in row]
    return {row["id"]: [row["score"], row["uncorrected_score"]] for row in rows}


def test_validation_scores(analyzer, corpus, pytestconfig, snapshot_directory):
    clips, path = find_validation_clips(corpus), snapshot_directory / "validation-scores.json"
    if pytestconfig.getoption("snapshot_update"):
        lines = (f' "{key}": {scores}' for key, scores in score_clips(analyzer, clips).items())
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n", newline="\n")
        return
    expected = json.loads(path.read_bytes())
    keys = [*expected][:: 1 if pytestconfig.getoption("snapshot_all") else SUBSET_STEP]
    if missing_keys := [key for key in keys if key not in clips]:
        pytest.skip(f"needs the MOSI clips {missing_keys}")

    actual = score_clips(analyzer, {key: clips[key] for key in keys})

    shifts = np.array([np.subtract(actual[key], expected[key]) for key in keys])
    distances = np.abs(shifts).max(axis=1)
    report = dict(zip(keys, distances.round(3).tolist(), strict=True))
    is_outlier = distances > (0 if pytestconfig.getoption("snapshot_exact") else SCORE_TOLERANCE)
    outlier_limit = 0 if pytestconfig.getoption("snapshot_exact") else OUTLIER_FRACTION * len(keys)
    assert is_outlier.sum() <= math.ceil(outlier_limit), report
    assert np.abs(shifts[~is_outlier].mean(axis=0)).max() <= MEAN_SCORE_TOLERANCE, report
