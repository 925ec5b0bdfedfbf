"""Cached face features of the FER+ images."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mswohhf.core.segment import FloatArray
from mswohhf.datasets.ferplus import FaceImage, hash_images
from mswohhf.features import FACE_FEATURE_DIM
from mswohhf.features.face import FaceFeatureExtractor
from mswohhf.runtime.caching import load_or_create
from mswohhf.runtime.fingerprint import compute_fingerprint


def extract_face_features(images: Sequence[FaceImage]) -> tuple[FloatArray, FloatArray]:
    """Extract the features of the images in which a face is detected, or load them from the cache.

    Returns:
        The features, of shape (face, feature), and the fractions of positive and negative votes,
        of shape (face, 2).
    """
    get_extractor = cache(FaceFeatureExtractor)

    def write_features(path: Path) -> None:
        features = np.full((len(images), FACE_FEATURE_DIM), np.nan, np.float32)
        for row, image in enumerate(tqdm(images, "faces", mininterval=2, delay=2)):
            if (face := get_extractor().extract_from_image(image.load_pixels())) is not None:
                features[row] = face
        with path.open("wb") as file:
            np.save(file, features)

    cache_name = f"faces/{compute_fingerprint(__name__)}-{hash_images(images)[:24]}.npy"
    features = load_or_create(cache_name, write_features, np.load)
    votes = np.array(
        [(image.positive_fraction, image.negative_fraction) for image in images], np.float32
    )
    is_detected = ~np.isnan(features[:, 0])
    return features[is_detected], votes.reshape(-1, 2)[is_detected]
