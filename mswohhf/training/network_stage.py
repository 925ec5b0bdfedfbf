"""Training the fusion network on labeled utterances."""

import random
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from mswohhf.core.doubt import Doubt, apply_corrections
from mswohhf.core.segment import Segment
from mswohhf.correction.methods.paper import PaperCorrection
from mswohhf.models.batch import SegmentBatch
from mswohhf.models.network import MSWOHHFNetwork
from mswohhf.runtime.lazy import Lazy
from mswohhf.text_models.language_model import LanguageModel
from mswohhf.training.attention_supervision import compute_attention_loss
from mswohhf.training.augmentation import sample_epoch
from mswohhf.training.loop import StageConfig, build_shuffled_batches, train_model
from mswohhf.training.recipe import AugmentationConfig
from mswohhf.training.training_set import TrainingExample, TrainingSet

_FRAMES_PER_WORD = 3
_EXAMINED_TRANSCRIPT_COUNT = 2
_SHIFT_LOSS_WEIGHT = 4.0


class CachedPaperDetector:
    """The paper's error detector, cached by text. It is expensive and depends on the words only."""

    def __init__(self, language_model: LanguageModel) -> None:
        self._method = Lazy(lambda: PaperCorrection(language_model))
        self._doubts_by_text: dict[tuple[str, ...], tuple[Doubt, ...]] = {}

    def detect_doubts(self, segments: Sequence[Segment]) -> list[tuple[Doubt, ...]]:
        """Return the doubts of each segment, running the detector on uncached texts."""
        keys = [tuple(segment.normalized_words) for segment in segments]
        uncached = {
            key: segment
            for key, segment in zip(keys, segments, strict=True)
            if key not in self._doubts_by_text
        }
        results = self._method().correct_segments([*uncached.values()])
        for key, result in zip(uncached, results, strict=True):
            self._doubts_by_text[key] = result.doubts
        return [self._doubts_by_text[key] for key in keys]

    def select_examples_with_doubts(self, training_set: TrainingSet) -> TrainingSet:
        """Examine two transcripts of each utterance, and keep the examples that have a doubt.

        Each of those becomes a separate utterance of the result.
        """
        examples = {
            (index, *example.segment.normalized_words): example
            for index, versions in enumerate(training_set.utterances)
            for offset in range(_EXAMINED_TRANSCRIPT_COUNT)
            for example in versions[(index + offset) % len(versions)]
        }.values()
        doubts = self.detect_doubts([example.segment for example in examples])
        pairs = zip(examples, doubts, strict=True)
        return TrainingSet([[[example]] for example, example_doubts in pairs if example_doubts])


def train_network(
    language_model: LanguageModel,
    detector: CachedPaperDetector,
    network: MSWOHHFNetwork,
    training_set: TrainingSet,
    stage: StageConfig,
    augmentation: AugmentationConfig,
    seed: int,
    state_path: Path,
) -> list[float]:
    """Train `network` in place for one stage, resuming from `state_path` if it exists.

    Returns:
        The loss of each step.
    """
    rng = random.Random(seed)

    def get_batching_length(example: TrainingExample) -> int:
        # An example without text is batched with the sentences of the same duration.
        segment = example.segment
        frame_count = len(segment.audio.times) if segment.audio else 0
        token_count = (
            len(language_model.tokenize_words(segment.normalized_words))
            or frame_count // _FRAMES_PER_WORD
        )
        if not stage.encoder_learning_rate and not stage.paper_mswom_probability:
            return frame_count  # The word states are cached, so the frames determine the cost.
        # Text-only examples are batched together, because masked frames cost as much as real ones.
        return -token_count if segment.modalities == ("text",) else token_count

    batches = []
    for epoch in range(stage.epochs):
        examples = sample_epoch(training_set, epoch, augmentation, rng)
        for batch in build_shuffled_batches(examples, get_batching_length, stage.batch_size, rng):
            uses_paper_mswom = rng.random() < stage.paper_mswom_probability
            batches.append([(example, uses_paper_mswom) for example in batch])

    def compute_loss(batch: list[tuple[TrainingExample, bool]]) -> Tensor:
        examples = [example for example, _ in batch]
        _, uses_paper_mswom = batch[0]
        segments = [example.segment for example in examples]
        if uses_paper_mswom:
            doubts = detector.detect_doubts(segments)
        else:
            doubts = [example.doubts for example in examples]
        corrected, blended_doubts = zip(
            *map(apply_corrections, segments, doubts, strict=True), strict=True
        )
        inputs = SegmentBatch(corrected, blended_doubts, language_model, network.config)
        text, blend = network.encode_text(inputs)
        scores, trace = network.fuse_modalities(inputs, text, blend)
        if any(example.score_shift is not None for example in examples):
            text_segments = [segment.select_modalities(["text"]) for segment in corrected]
            text_inputs = SegmentBatch(
                text_segments, blended_doubts, language_model, network.config
            )
            text_only_scores, _ = network.fuse_modalities(text_inputs, text, blend)
            loss = _compute_paired_loss(examples, scores, text_only_scores, stage)
        else:
            loss = stage.compute_loss(scores, [example.label for example in examples])
        if augmentation.attention_loss_weight:
            attention_loss = compute_attention_loss(examples, inputs, trace)
            loss = loss + augmentation.attention_loss_weight * attention_loss
        return loss

    return train_model(network, batches, compute_loss, stage, seed, state_path)


def _compute_paired_loss(
    examples: Sequence[TrainingExample],
    scores: Tensor,
    text_only_scores: Tensor,
    stage: StageConfig,
) -> Tensor:
    """Compute the loss of a batch that has cross-modally augmented examples.

    For those, the label supervises the text-only score, and `score_shift` supervises the difference
    from the multimodal score. Label noise would hide so small a shift in a single target.
    """
    shifts = [example.score_shift or 0.0 for example in examples]
    is_mixed = scores.new_tensor([example.score_shift is not None for example in examples]).bool()
    labels = [example.label for example in examples]
    label_loss = stage.compute_loss(text_only_scores.where(is_mixed, scores), labels)
    shift_loss = stage.compute_loss((scores - text_only_scores) * is_mixed, shifts)
    return label_loss + _SHIFT_LOSS_WEIGHT * shift_loss
