"""Attention supervision: auxiliary losses on the examples whose emotional frames are known.

The paper has none. The mean of the frames is enough to predict the score, so the sentiment loss
alone leaves the attention uniform.
"""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from mswohhf.core.segment import Modality
from mswohhf.models.batch import SegmentBatch
from mswohhf.models.layers import compute_masked_mean
from mswohhf.models.network import NetworkTrace
from mswohhf.training.training_set import TrainingExample

# Targets for FBAFM's mean weight on a block whose input is absent, neutral or informative.
_ABSENT_WEIGHT, _NEUTRAL_WEIGHT, _INFORMATIVE_WEIGHT = 0.1, 0.3, 0.8
# The fraction of the words' attention that a fully expressive face should draw to TAM's tokens.
_MAX_TOKEN_ATTENTION = 0.3
_BLOCK_WEIGHT_LOSS_SCALE = 10.0


def compute_attention_loss(
    examples: Sequence[TrainingExample], batch: SegmentBatch, trace: NetworkTrace
) -> Tensor:
    """Compute the sum of the TAM, CAFM and FBAFM losses, averaged over `examples`.

    A module that an ablation removes contributes no loss.
    """
    video_targets = _build_frame_targets(examples, "video", batch.video.mask)
    audio_targets = _build_frame_targets(examples, "audio", batch.audio.mask)
    loss = video_targets.new_zeros(())
    if token_count := trace.tam.video_attention.shape[1]:
        loss = loss + _compute_kl_divergence(video_targets, trace.tam.video_attention.mean(1))

    # CAFM's words attend to the audio frames and to TAM's tokens, which count as one outcome.
    video_cues = (example.cues.get("video") for example in examples)
    strengths = video_targets.new_tensor([abs(cue.strength) if cue else 0.0 for cue in video_cues])
    token_target = _MAX_TOKEN_ATTENTION * strengths[:, None] * bool(token_count)
    targets = torch.cat(
        [audio_targets * (1 - token_target), audio_targets.sum(1, True) * token_target], 1
    )
    attention = compute_masked_mean(trace.cafm.word_attention.float(), batch.word_mask)
    frame_count = audio_targets.shape[1]
    actual = torch.cat([attention[:, :frame_count], attention[:, frame_count:].sum(1, True)], 1)
    loss = loss + _compute_kl_divergence(targets * batch.word_mask.any(1, True), actual)

    return (loss + _compute_block_weight_loss(examples, trace.feature_weights)) / len(examples)


def _build_frame_targets(
    examples: Sequence[TrainingExample], modality: Modality, mask: Tensor
) -> Float[Tensor, "batch time"]:
    """Build uniform distributions over the cued frames. A row without a cue is zero."""
    targets = np.zeros(mask.shape, np.float32)
    for row, example in enumerate(examples):
        if cue := example.cues.get(modality):
            targets[row, : len(cue.frame_mask)] = cue.frame_mask / cue.frame_mask.sum()
    return torch.from_numpy(targets).to(mask.device)


def _compute_kl_divergence(targets: Tensor, actual: Tensor) -> Tensor:
    return (torch.xlogy(targets, targets) - targets * (actual.float() + 1e-6).log()).sum()


def _compute_block_weight_loss(examples: Sequence[TrainingExample], weights: Tensor) -> Tensor:
    """Compute the squared error of FBAFM's mean weights on the text and the audio-video block."""

    def compute_audio_video_target(example: TrainingExample) -> float:
        modalities = {*example.segment.modalities} - {"text"}
        if modalities != example.cues.keys():
            return np.nan  # The expressiveness of a real clip is unknown.
        if not modalities:
            return _ABSENT_WEIGHT
        strength = max(abs(cue.strength) for cue in example.cues.values())
        return _NEUTRAL_WEIGHT + (_INFORMATIVE_WEIGHT - _NEUTRAL_WEIGHT) * strength

    rows = [
        (
            _INFORMATIVE_WEIGHT if example.segment.words else _ABSENT_WEIGHT,
            compute_audio_video_target(example),
        )
        for example in examples
    ]
    means = weights[:, :2].float().mean(-1)
    targets = means.new_tensor(rows)
    errors = means - targets.where(~targets.isnan(), means)
    return _BLOCK_WEIGHT_LOSS_SCALE * errors.square().sum()
