"""FER+ (Barsoum et al., 2016): small face images, each with ten votes on its expression."""

import hashlib
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from mswohhf.core.paths import get_data_directory
from mswohhf.datasets.label_tables import read_ratings
from mswohhf.media.clip import RgbImage
from mswohhf.runtime.downloads import FERPLUS_VOTES

_SPLIT_DIRECTORIES = {"train": "FER2013Train", "test": "FER2013Valid"}
_NEGATIVE_EXPRESSIONS = ("sadness", "anger", "disgust", "contempt")
# As in RAVDESS, fear and surprise do not indicate an opinion.
_NEUTRAL_EXPRESSIONS = ("neutral", "surprise", "fear")
_ANNOTATOR_COUNT, _MIN_VOTE_COUNT = 10, 7
# MediaPipe detects 96% of the faces at this size and with this border.
_IMAGE_SIDE_PIXELS, _BORDER_PIXELS = 192, 32


@dataclass(frozen=True)
class FaceImage:
    """One image and its annotators' votes."""

    id: str
    positive_fraction: float
    """The fraction of the votes for happiness."""
    negative_fraction: float
    """The fraction of the votes for sadness, anger, disgust or contempt."""
    file: Path | zipfile.Path

    def load_pixels(self) -> RgbImage:
        """Load the image, upscaled and padded for the face detector, as RGB (256, 256, 3)."""
        size = (_IMAGE_SIDE_PIXELS, _IMAGE_SIDE_PIXELS)
        with self.file.open("rb") as stream:
            image = Image.open(stream).convert("RGB").resize(size, Image.Resampling.BICUBIC)
        return np.asarray(ImageOps.expand(image, _BORDER_PIXELS, "gray"))


def load_ferplus(split: Literal["train", "test"]) -> list[FaceImage]:
    """List the images of one split that have at least seven votes for an expression.

    Returns:
        The images in `ferplus/images.zip` of the data directory, or else in the split's own
        directory. The list is empty if neither exists.
    """
    root, name = get_data_directory() / "ferplus", _SPLIT_DIRECTORIES[split]
    archive = root / "images.zip"
    directory = zipfile.Path(archive, f"{name}/") if archive.exists() else root / name
    if not directory.exists():
        return []
    files = {file.name: file for file in directory.iterdir()}
    images = []
    for file_name, (positive_votes, *other_votes) in FERPLUS_VOTES.read(_read_votes):
        negative_votes = sum(other_votes[: len(_NEGATIVE_EXPRESSIONS)])
        vote_count = positive_votes + sum(other_votes)
        if file_name in files and vote_count >= _MIN_VOTE_COUNT:
            fractions = positive_votes / vote_count, negative_votes / vote_count
            images.append(FaceImage(file_name[:-4], *fractions, files[file_name]))
    return images


def hash_images(images: Sequence[FaceImage]) -> str:
    """Compute the hexadecimal SHA-256 of the images' concatenated files."""
    return hashlib.sha256(b"".join(image.file.read_bytes() for image in images)).hexdigest()


def _read_votes(path: Path) -> list[tuple[str, list[float]]]:
    columns = ("happiness", *_NEGATIVE_EXPRESSIONS, *_NEUTRAL_EXPRESSIONS)
    return read_ratings(path, "image name", columns, _ANNOTATOR_COUNT)
