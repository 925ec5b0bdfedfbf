"""The labels of CH-SIMS (Yu et al., 2020), whose annotators also rated each modality alone."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mswohhf.datasets.label_tables import read_ratings
from mswohhf.runtime.downloads import SIMS_LABELS

_RATING_COLUMNS = ("label", "label_t", "label_a", "label_v")


def load_sims_ratings() -> NDArray[np.float64]:
    """Load the ratings of the training split, downloading them if necessary.

    Returns:
        Shape (clip, 4): the multimodal, text, audio and video ratings, each from -1 to 1.
    """
    return SIMS_LABELS.read(_read_training_ratings)


def _read_training_ratings(path: Path) -> NDArray[np.float64]:
    rows = read_ratings(path, "mode", _RATING_COLUMNS, max_rating=1)
    return np.array([ratings for split, ratings in rows if split.lower() == "train"])
