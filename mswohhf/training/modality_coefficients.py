"""The contribution of audio and video to a multimodal rating, estimated from CH-SIMS."""

from dataclasses import dataclass

import numpy as np

from mswohhf.core.analysis import SCORE_RANGE
from mswohhf.datasets.sims import load_sims_ratings


@dataclass(frozen=True)
class RatingCoefficients:
    """One modality's coefficients in regressions of the multimodal on the unimodal ratings."""

    with_text: float
    """The coefficient when the text rating is also a predictor."""
    without_text: float
    """The coefficient when only the audio and video ratings are predictors."""
    mean_magnitude: float
    """The mean absolute value of the modality's non-neutral ratings, scaled to `SCORE_RANGE`."""


@dataclass(frozen=True)
class ModalityCoefficients:
    """The coefficients that shift a label under cross-modal augmentation."""

    audio: RatingCoefficients
    video: RatingCoefficients


def fit_modality_coefficients() -> ModalityCoefficients:
    """Fit the coefficients by least squares on the training split of CH-SIMS."""
    multimodal, text, audio, video = load_sims_ratings().T

    def fit_audio_and_video(*other_predictors: np.ndarray) -> np.ndarray:
        design = np.column_stack([np.ones(len(multimodal)), *other_predictors, audio, video])
        return np.linalg.lstsq(design, multimodal)[0][-2:]

    magnitudes = [
        SCORE_RANGE[1] * np.abs(ratings[ratings != 0]).mean() for ratings in (audio, video)
    ]
    table = np.column_stack([fit_audio_and_video(text), fit_audio_and_video(), magnitudes])
    return ModalityCoefficients(*(RatingCoefficients(*row) for row in table.round(3).tolist()))
