"""The Stanford Sentiment Treebank (SST-5), with the ASR hypotheses that Phoneme-BERT published."""

import re
import zipfile
from pathlib import Path
from typing import Literal

from mswohhf.core.paths import get_data_directory
from mswohhf.datasets.utterance import Utterance
from mswohhf.runtime.downloads import SST

_FILE_NAMES = ("text_original.txt", "en.classification.txt", "labels.classification.txt")
# The references are tokenized in Penn Treebank style: "does n't", "-LRB-".
_SPACE_BEFORE_CLITIC = re.compile(r" (?=n't|'(?:s|d|m|ll|re|ve)\b)")
_BRACKET_TOKEN = re.compile("-[LR]RB-")


def load_sst(split: Literal["train", "valid"]) -> list[Utterance]:
    """Load one split of the film review sentences, downloading the archive if necessary.

    Returns:
        Utterances whose `texts["sst"]` is the ASR hypothesis for a synthetic reading. The ratings
        1 to 5 are mapped linearly to -3 to 3. The authors are unknown, so each sentence counts as
        a separate speaker.
    """
    rows = zip(*(_read_lines(f"{split}/{name}") for name in _FILE_NAMES), strict=True)
    utterances = []
    for line_number, (tokenized_text, hypothesis, rating) in enumerate(rows, 1):
        utterance_id = f"sst-{split}-{line_number}"
        reference = _BRACKET_TOKEN.sub("", _SPACE_BEFORE_CLITIC.sub("", tokenized_text))
        label = 1.5 * (int(rating[-1]) - 3)
        texts = {"true": reference, "sst": hypothesis}
        utterances.append(Utterance(utterance_id, utterance_id, label, texts))
    return utterances


def _read_lines(relative_path: str) -> list[str]:
    """Read a file from `sst/` in the data directory, or else from the archive."""

    def read_member(archive_path: Path) -> bytes:
        try:
            with zipfile.ZipFile(archive_path) as archive:
                names = archive.namelist()
                (member,) = (name for name in names if f"/{name}".endswith(f"/{relative_path}"))
                return archive.read(member)
        except zipfile.BadZipFile as error:
            raise ValueError(error) from error

    extracted_path = get_data_directory() / "sst" / relative_path
    content = extracted_path.read_bytes() if extracted_path.exists() else SST.read(read_member)
    return [line.decode("utf-8-sig").strip() for line in content.splitlines()]
