"""The transcripts and labels of CMU-MOSEI (Zadeh et al., 2018). Its clips are not used."""

import re

from mswohhf.datasets.label_tables import read_split_rows
from mswohhf.datasets.utterance import Split, Utterance
from mswohhf.runtime.downloads import MOSEI_LABELS

# The transcribers annotated non-speech events, which no recognizer outputs.
_NON_SPEECH_ANNOTATION = re.compile(r"\(stutters?\)|\{[^}]*\}|\[[^\]]*\]")


def load_mosei(split: Split) -> list[Utterance]:
    """Load the text of one split, downloading it if necessary. The video ID is the speaker."""
    return [
        Utterance(
            utterance_id,
            row["video_id"],
            float(row["label"]),
            {"true": _NON_SPEECH_ANNOTATION.sub(" ", row["text"])},
        )
        for utterance_id, row in read_split_rows(MOSEI_LABELS, split).items()
    ]
