"""CMU-MOSI (Zadeh et al., 2016), with the three ASR transcripts of Wu et al. (2022)."""

import csv
from pathlib import Path

from mswohhf.core.paths import get_data_directory
from mswohhf.datasets.label_tables import read_split_rows
from mswohhf.datasets.utterance import Split, Utterance
from mswohhf.runtime.downloads import MOSI_LABELS, MOSI_TRANSCRIPTS, DataFile

SET_NAMES_BY_SOURCE = {
    "speechbrain": "MOSI-SpeechBrain",
    "ibm": "MOSI-IBM",
    "iflytek": "MOSI-iFlytek",
    "true": "MOSI true text",
}
"""The name of the evaluation set for each key of `Utterance.texts`."""
PUBLISHED_SETS = tuple(name for source, name in SET_NAMES_BY_SOURCE.items() if source != "true")
"""The evaluation sets that the paper reports."""


def load_mosi(split: Split) -> list[Utterance]:
    """Load one split, downloading the labels and transcripts if necessary.

    Returns:
        Utterances in the order of the label table. The video ID serves as the speaker. Clips are
        never downloaded, so `clip` is set only for those in `mosi/Raw` of the data directory.
    """
    hypotheses = {source: _read_hypotheses(file) for source, file in MOSI_TRANSCRIPTS.items()}
    clip_directory = get_data_directory() / "mosi" / "Raw"
    utterances = []
    for utterance_id, row in read_split_rows(MOSI_LABELS, split).items():
        texts = {"true": row["text"]} | {
            source: texts_by_id[utterance_id]
            for source, texts_by_id in hypotheses.items()
            if utterance_id in texts_by_id
        }
        path = clip_directory / row["video_id"] / f"{row['clip_id']}.mp4"
        clip = path if path.exists() else None
        utterances.append(
            Utterance(utterance_id, row["video_id"], float(row["label"]), texts, clip)
        )
    return utterances


def list_whole_videos() -> list[Path]:
    """List the uncut MOSI videos in `whole/` of the data directory, sorted by path."""
    return sorted((get_data_directory() / "whole").glob("*.mp4"))


def load_utterance_spans() -> dict[str, tuple[float, float]]:
    """Load each utterance's start and end in its whole video, in seconds, by utterance ID."""
    table_path = get_data_directory() / "whole" / "segments.csv"
    with table_path.open(encoding="utf-8-sig", newline="") as file:
        return {
            f"{row['video_id']}_{row['clip_id']}": (float(row["start"]), float(row["end"]))
            for row in csv.DictReader(file)
        }


def _read_hypotheses(transcript_file: DataFile) -> dict[str, str]:
    """Read lines of the form `ID<tab>TEXT`."""

    def read_lines(path: Path) -> list[str]:
        return path.read_text(encoding="utf-8-sig").splitlines()

    fields = (line.partition("\t") for line in transcript_file.read(read_lines))
    return {utterance_id: text for utterance_id, _, text in fields}
