"""Selecting a checkpoint's training data, and computing its ids and checksums."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from mswohhf.core.errors import ResourceUnavailableError
from mswohhf.core.paths import compute_sha256, get_data_directory
from mswohhf.datasets.ferplus import FaceImage, hash_images, load_ferplus
from mswohhf.datasets.mosei import load_mosei
from mswohhf.datasets.mosi import load_mosi
from mswohhf.datasets.ravdess import TRAINING_ACTORS, RavdessRecording, load_ravdess
from mswohhf.datasets.speechocean import load_speechocean
from mswohhf.datasets.sst import load_sst
from mswohhf.datasets.utterance import Utterance
from mswohhf.media.items import Item
from mswohhf.models.checkpoint import Checkpoint
from mswohhf.training.modality_coefficients import ModalityCoefficients, fit_modality_coefficients
from mswohhf.training.recipe import Recipe
from mswohhf.training.text_stage import filter_by_length

ClipSelection = Literal["listed", "present", "none"]
"""The clips that the shipped checkpoint lists, all those in the data directory, or none."""

_DOWNLOAD_INSTRUCTIONS = {
    "mosi clips": "MOSI clips. MMSA's README (github.com/thuiar/MMSA) links to the Raw directory; "
    "put it at {}/mosi/Raw",
    "ravdess": "RAVDESS recordings. Unpack Audio_Speech_Actors_01-24.zip from "
    "zenodo.org/record/1188976 into {}/ravdess",
    "ferplus": "FER+ faces. Make them as github.com/microsoft/FERPlus says, and put the directory "
    "FER2013Train into {}/ferplus",
    "speechocean": "speechocean762 clips. Put them, and a clips.csv with file, speaker and "
    "reference, from github.com/jimbozhang/speechocean762 into {}/speechocean",
}


@dataclass(frozen=True)
class TrainingCorpora:
    """The rows of every corpus that a training run reads."""

    name: str
    """The name of the corpus of `utterances`: "mosi", or "table" for a user's table."""
    utterances: list[Utterance]
    mosei_utterances: list[Utterance]
    """MOSEI's text."""
    ravdess_recordings: list[RavdessRecording]
    sst_utterances: list[Utterance] = field(default_factory=list)
    """SST's sentences, with their ASR hypotheses."""
    face_images: list[FaceImage] = field(default_factory=list)
    modality_coefficients: ModalityCoefficients | None = None
    accented_utterances: list[Utterance] = field(default_factory=list)
    """Accented speech. Only the corrector trains on it and on `synthesis_utterances`."""
    synthesis_utterances: list[Utterance] = field(default_factory=list)
    """MOSEI's validation text, for speech synthesis. Its training text is in the n-grams."""

    def collect_ids(self) -> dict[str, list[str]]:
        """List the ids of the labeled rows and clips, by corpus. The keys are stored."""
        ids_by_corpus = {
            self.name: [row.id for row in self.utterances],
            f"{self.name} clips": [row.id for row in self.utterances if row.clip],
            "mosei": [row.id for row in filter_by_length(self.mosei_utterances)],
            "ravdess": [recording.id for recording in self.ravdess_recordings],
            "ferplus": [image.id for image in self.face_images],
            "speechocean": [row.id for row in self.accented_utterances],
        }
        return {name: ids for name, ids in ids_by_corpus.items() if ids}

    def compute_checksums(self) -> dict[str, str]:
        """Compute the SHA-256 of each corpus's rows and clips. The keys are stored."""
        coefficients = self.modality_coefficients
        rows_by_corpus: dict[str, list[object]] = {
            self.name: [(row.id, row.label, row.texts) for row in self.utterances],
            f"{self.name} clips": [
                (row.id, compute_sha256(row.clip)) for row in self.utterances if row.clip
            ],
            "mosei": [(row.id, row.label, row.texts) for row in self.mosei_utterances],
            "ravdess": [
                (recording.id, compute_sha256(recording.clip))
                for recording in self.ravdess_recordings
            ],
            "sst": [(row.id, row.label, row.texts) for row in self.sst_utterances],
            "ferplus": [
                (image.id, image.positive_fraction, image.negative_fraction, hash_images([image]))
                for image in self.face_images
            ],
            "sims": [_list_coefficients(coefficients)] if coefficients else [],
            "speechocean": [
                (row.texts, compute_sha256(row.clip))
                for row in self.accented_utterances
                if row.clip
            ],
            "mosei read aloud": [(row.id, row.texts) for row in self.synthesis_utterances],
        }
        return {
            name: hashlib.sha256(json.dumps(rows).encode()).hexdigest()
            for name, rows in rows_by_corpus.items()
            if rows
        }


def _list_coefficients(coefficients: ModalityCoefficients) -> list[tuple[float, float, float]]:
    """List the coefficients in the order in which checkpoints' checksums have hashed them."""
    return [
        (modality.with_text, modality.without_text, modality.mean_magnitude)
        for modality in (coefficients.audio, coefficients.video)
    ]


def load_training_corpora(recipe: Recipe, clips: ClipSelection) -> TrainingCorpora:
    """Load the corpora that `recipe` needs.

    Raises:
        ResourceUnavailableError: Clips that `clips` selects are missing from the data directory.
    """
    utterances = load_mosi("train")
    mixes_modalities = bool(recipe.augmentation.modality_mix_probability) and clips != "none"
    recordings, face_images = (
        (load_ravdess(TRAINING_ACTORS), load_ferplus("train")) if mixes_modalities else ([], [])
    )
    available_ids = {"mosi clips": {row.id for row in utterances if row.clip}}
    if mixes_modalities:
        available_ids |= {
            "ravdess": {recording.id for recording in recordings},
            "ferplus": {image.id for image in face_images},
        }
    has_corrector = recipe.mswom == "listening" and clips != "none"
    accented_utterances = load_speechocean("train") if has_corrector else []
    if has_corrector:
        available_ids["speechocean"] = {row.id for row in accented_utterances}
    selected_ids = {
        corpus_name: ids if clips == "present" else set()
        for corpus_name, ids in available_ids.items()
    }
    if clips == "listed":
        selected_ids = {
            corpus_name: {*Checkpoint.open().training_ids[corpus_name]}
            for corpus_name in available_ids
        }
    error_lines = [
        f"Missing: {len(ids - available_ids[corpus_name])} of the {len(ids)} listed "
        f"{_DOWNLOAD_INSTRUCTIONS[corpus_name]}"
        for corpus_name, ids in selected_ids.items()
        if ids - available_ids[corpus_name]
    ]
    if clips == "present" and not available_ids["mosi clips"]:
        error_lines = [f"Missing: all {_DOWNLOAD_INSTRUCTIONS['mosi clips']}"]
    if error_lines:
        error_lines.append("Or train without clips: mswohhf train --text-only")
        if available_ids["mosi clips"]:
            error_lines.append("Or train on the clips that you have: mswohhf train --all-clips")
        raise ResourceUnavailableError(
            "\n".join(error_lines).replace("{}", str(get_data_directory()))
        )
    return TrainingCorpora(
        "mosi",
        [
            row if row.id in selected_ids["mosi clips"] else replace(row, clip=None)
            for row in utterances
        ],
        load_mosei("train") if recipe.text_stage or recipe.mswom == "listening" else [],
        [recording for recording in recordings if recording.id in selected_ids["ravdess"]],
        load_sst("train") if has_corrector or recipe.noisy_text_stage else [],
        [image for image in face_images if image.id in selected_ids["ferplus"]],
        fit_modality_coefficients() if mixes_modalities else None,
        [row for row in accented_utterances if row.id in selected_ids["speechocean"]],
        load_mosei("valid") if has_corrector else [],
    )


def build_table_corpora(items: Sequence[Item]) -> TrainingCorpora:
    """Convert the labeled rows of a user's table to training data."""
    rows = [
        Utterance(
            item.id,
            item.speaker or item.id,
            item.label,
            {"given": item.text} if item.text else {},
            item.file,
        )
        for item in items
        if item.label is not None
    ]
    return TrainingCorpora("table", rows, [], [])
