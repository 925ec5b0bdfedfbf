"""Training the face probe to predict FER+ votes, and to ignore the movements of speech."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mswohhf.core.segment import FloatArray
from mswohhf.features import BLENDSHAPE_COUNT
from mswohhf.models.probes import ExpressionProbe
from mswohhf.training.loop import StageConfig, build_optimizer, iterate_optimizer_steps
from mswohhf.training.training_set import FaceSet

_STAGE = StageConfig(
    epochs=1, batch_size=384, encoder_learning_rate=0.0, learning_rate=2e-2, weight_decay=0.05
)
_STEP_COUNT, _VARIANT_COUNT = 500, 5
_NEUTRAL_LOSS_WEIGHT = 0.3
_SMILE_INDICES, _SMILE_THRESHOLD = [44, 45], 0.4
"""The smile blendshapes of the two mouth corners, and the mean at which a face is not neutral."""


def generate_face_variants(image_features: FloatArray, videos: Sequence[FloatArray]) -> Tensor:
    """Add real speakers' mouth and eye movements to the features of still images.

    Args:
        image_features: Shape (face, feature).
        videos: Features of real speakers, each of shape (frame, feature).

    Returns:
        Shape (face, variant, feature). Variant 0 is the unmodified image.
    """
    rng = np.random.default_rng(0)
    movements = [video - np.median(video, 0) for video in videos if len(video) > 2]
    offsets = rng.choice(
        np.concatenate(movements or 0 * image_features[None, :1]),
        (len(image_features), _VARIANT_COUNT),
    )
    offsets[:, 0] = 0
    return torch.from_numpy(image_features[:, None] + offsets).clamp(0, 1)


def fit_face_probe(
    probe: ExpressionProbe, faces: FaceSet | None, videos: Sequence[FloatArray]
) -> None:
    """Train `probe` in place.

    Args:
        probe: Its weights are initialized here.
        faces: The FER+ features and votes. If None, the probe gives every face the same output.
        videos: Features of real speakers, each of shape (frame, feature).
    """
    generator = torch.Generator().manual_seed(0)
    for weight in probe.parameters():
        weight.normal_(0, 0.1 * bool(faces), generator=generator)
    if faces is None:
        return
    variants = generate_face_variants(faces.values, videos)
    votes = torch.from_numpy(faces.vote_fractions)
    probe.standardise.fit(variants.flatten(0, 1)[:, :BLENDSHAPE_COUNT].sqrt())
    # FER+ has few neutral faces, so speakers' frames without a smile serve as neutral examples.
    frames = torch.from_numpy(np.concatenate([*videos, faces.values[:0]]))
    neutral_frames = frames[frames[:, _SMILE_INDICES].mean(1) < _SMILE_THRESHOLD]

    def compute_loss(values: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.binary_cross_entropy(probe(values), targets)

    def sample_indices(count: int) -> Tensor:
        return torch.randint(count, (_STAGE.batch_size,), generator=generator)

    probe.requires_grad_(True)
    for _ in iterate_optimizer_steps(build_optimizer(probe, _STAGE), range(_STEP_COUNT)):
        rows = sample_indices(len(variants))
        loss = compute_loss(variants[rows, sample_indices(_VARIANT_COUNT)], votes[rows])
        if len(neutral_frames):
            neutral_batch = neutral_frames[sample_indices(len(neutral_frames))]
            loss = loss + _NEUTRAL_LOSS_WEIGHT * compute_loss(neutral_batch, 0 * votes[rows])
        loss.backward()
    probe.requires_grad_(False)
