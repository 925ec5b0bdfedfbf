"""speechocean762 (Zhang et al., 2021): English sentences read by non-native speakers."""

from typing import Literal

from mswohhf.core.errors import InputError
from mswohhf.core.paths import get_data_directory
from mswohhf.datasets.utterance import Utterance
from mswohhf.media.tables import parse_table

_COLUMNS = ("file", "speaker", "reference")


def load_speechocean(split: Literal["train", "test"]) -> list[Utterance]:
    """Load the clips that `speechocean/clips.csv` lists and the data directory contains.

    Args:
        split: "test" selects every fifth speaker in order of ID, and "train" the others.

    Returns:
        Utterances with the label 0, because the corpus has no sentiment labels. The list is empty
        if the table is missing.

    Raises:
        InputError: A row of the table is malformed.
    """
    table_path = get_data_directory() / "speechocean" / "clips.csv"
    if not table_path.exists():
        return []
    rows = parse_table(table_path.read_bytes(), _COLUMNS[:1], _COLUMNS[1:])
    for row in rows:
        if row.error or not row.cells.keys() >= {*_COLUMNS}:
            raise InputError(
                f"{table_path}: row {row.number} needs exactly one value in each of the columns "
                f"{', '.join(_COLUMNS)}. Correct or delete that row."
            )
    # Spreadsheets strip the leading zeros of a speaker ID, which would change the sort order.
    speakers = [f"learner-{row.cells['speaker'].zfill(4)}" for row in rows]
    test_speakers = sorted(set(speakers))[4::5]
    return [
        Utterance(clip.stem, speaker, 0.0, {"true": row.cells["reference"]}, clip)
        for row, speaker in zip(rows, speakers, strict=True)
        if (speaker in test_speakers) == (split == "test")
        and (clip := table_path.parent / row.cells["file"]).exists()
    ]
