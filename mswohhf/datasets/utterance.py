"""The record type and the split names that the text and speech corpora share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mswohhf.core.text import flatten_words, normalize_text

Split = Literal["train", "valid", "test"]


@dataclass(frozen=True)
class Utterance:
    """One labeled row of a corpus."""

    id: str
    speaker: str
    label: float
    """Sentiment on CMU-MOSI's scale, from -3 to 3."""
    texts: dict[str, str]
    """Transcripts by source: the reference under "true", and each published ASR hypothesis under
    the name of its recognizer."""
    clip: Path | None = None
    """The recording, or None if the data directory lacks it."""

    @property
    def reference_words(self) -> list[str]:
        """The reference transcript as normalized single words."""
        return flatten_words(normalize_text(self.texts["true"]))
