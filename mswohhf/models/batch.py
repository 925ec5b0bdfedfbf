"""Collation of segments and doubts into the network's padded input tensors."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from mswohhf.core.doubt import Doubt
from mswohhf.core.segment import FeatureFrames, FloatArray, Segment, Word
from mswohhf.core.text import normalize_text
from mswohhf.models.model_config import ModelConfig
from mswohhf.models.mswom import EmbeddingBlend
from mswohhf.models.text_encoder import TokenBatch, tokenize_texts
from mswohhf.text_models.language_model import LanguageModel

_MAX_CANDIDATE_TOKENS = 3


@dataclass(frozen=True)
class FrameBatch:
    """Zero-padded audio or video frames. A row without the modality is fully masked."""

    values: Float[Tensor, "batch time d"]
    mask: Bool[Tensor, "batch time"]
    times: Float[Tensor, "batch time"]
    """Seconds since the row's first frame."""
    word_pooling: Float[Tensor, "batch word time"]
    """`word_pooling @ values` is the mean of each word's frames."""

    @property
    def word_mask(self) -> Bool[Tensor, "batch word"]:
        """True for the words that have frames."""
        return self.word_pooling.sum(-1) > 0


@dataclass(frozen=True)
class DoubtSlots:
    """The doubted words of a batch and their candidates, with one slot for each doubt."""

    word_selector: Float[Tensor, "batch slot word"]
    """One-hot over the words. All zero for a padding slot."""
    candidate_ids: Int[Tensor, "batch slot candidate token"]
    candidate_token_mask: Bool[Tensor, "batch slot candidate token"]
    blend: EmbeddingBlend | None
    """The correction method's weights, or None if MSWOM is to predict them."""


class SegmentBatch:
    """The input of `MSWOHHFNetwork`.

    Args:
        segments: Results of `MSWOHHFNetwork.apply_probes`, whose words are single spoken words.
        doubts: For each segment, the doubts to blend in.
        language_model: Supplies the tokenizer and the device.
        config: Supplies the widths of the audio and video frames.
    """

    def __init__(
        self,
        segments: Sequence[Segment],
        doubts: Sequence[Sequence[Doubt]],
        language_model: LanguageModel,
        config: ModelConfig,
    ) -> None:
        self.segments = segments
        self.doubts = doubts
        self.language_model = language_model
        words, device = [segment.words for segment in segments], language_model.device
        self.audio = _collate_frames(
            [s.audio for s in segments], words, config.d_audio_input, device
        )
        self.video = _collate_frames(
            [s.video for s in segments], words, config.d_video_input, device
        )
        word_counts = torch.tensor([*map(len, words)], device=device)
        word_indices = torch.arange(max(1, *map(len, words)), device=device)
        self.word_mask = word_indices < word_counts[:, None]

    @cached_property
    def text_keys(self) -> list[Hashable]:
        """The result of `build_text_key` for each row."""
        return [*map(build_text_key, self.segments, self.doubts, strict=True)]

    # These two are lazy, because a batch whose text states are cached does not need them.
    @cached_property
    def tokens(self) -> TokenBatch:
        return tokenize_texts(
            self.language_model, [segment.normalized_words for segment in self.segments]
        )

    @cached_property
    def slots(self) -> DoubtSlots:
        return _collate_doubts(self.doubts, self.word_mask.shape[1], self.language_model)


def build_text_key(segment: Segment, doubts: Sequence[Doubt]) -> Hashable:
    """Build a cache key from all that the text states depend on, unless the blend is learned."""
    blends = (
        (d.start, d.gate, d.mask_ratio, *((c.text, c.weight) for c in d.candidates)) for d in doubts
    )
    return " ".join(segment.normalized_words), *blends


def compute_word_pooling(words: Sequence[Word], frame_times: FloatArray) -> FloatArray:
    """Compute the matrix that averages the frames of each word.

    Frames are assigned by the words' times, or evenly if the words have none. Every word also gets
    the frame nearest to its midpoint, so none is empty.

    Returns:
        Shape (word, frame). Rows sum to 1.
    """
    if words[0].start is None:
        frame_times = np.arange(len(frame_times), dtype=np.float32) + 0.5
        boundaries = np.linspace(0, len(frame_times), len(words) + 1)
        starts, ends = boundaries[:-1], boundaries[1:]
    else:
        starts, ends = np.array([(word.start, word.end) for word in words]).T
    is_assigned = (frame_times >= starts[:, None]) & (frame_times < ends[:, None])
    nearest_frames = np.abs(frame_times - (starts + ends)[:, None] / 2).argmin(1)
    is_assigned[range(len(words)), nearest_frames] = True
    return np.divide(is_assigned, is_assigned.sum(1, keepdims=True), dtype=np.float32)


def _collate_frames(
    frames_by_row: Sequence[FeatureFrames | None],
    words_by_row: Sequence[Sequence[Word]],
    width: int,
    device: torch.device,
) -> FrameBatch:
    row_count = len(frames_by_row)
    max_frame_count = max((len(frames.times) for frames in frames_by_row if frames), default=1)
    max_word_count = max(1, *map(len, words_by_row))
    values = np.zeros((row_count, max_frame_count, width), np.float32)
    mask = np.zeros((row_count, max_frame_count), bool)
    times = np.zeros((row_count, max_frame_count), np.float32)
    pooling = np.zeros((row_count, max_word_count, max_frame_count), np.float32)
    for row, (frames, words) in enumerate(zip(frames_by_row, words_by_row, strict=True)):
        if frames is None:
            continue
        frame_count = len(frames.times)
        values[row, :frame_count] = frames.values
        mask[row, :frame_count] = True
        times[row, :frame_count] = frames.times - frames.times[0]
        if words:
            pooling[row, : len(words), :frame_count] = compute_word_pooling(words, frames.times)
    return FrameBatch(
        *(torch.from_numpy(array).to(device) for array in (values, mask, times, pooling))
    )


def _collate_doubts(
    doubts: Sequence[Sequence[Doubt]], word_count: int, language_model: LanguageModel
) -> DoubtSlots:
    shape = (len(doubts), max(map(len, doubts)))  # batch slot
    candidate_count = max((len(doubt.candidates) for row in doubts for doubt in row), default=0)
    word_selector = torch.zeros(*shape, word_count)
    ids = torch.full((*shape, candidate_count, _MAX_CANDIDATE_TOKENS), language_model.pad_id)
    gates, mask_weights = torch.zeros(shape), torch.zeros(shape)
    candidate_weights = torch.zeros(*shape, candidate_count)
    for row, row_doubts in enumerate(doubts):
        for slot, doubt in enumerate(row_doubts):
            word_selector[row, slot, doubt.start] = 1.0
            gates[row, slot] = doubt.gate
            mask_weights[row, slot] = doubt.mask_ratio
            for rank, candidate in enumerate(doubt.candidates):
                token_ids = language_model.tokenize_words(normalize_text(candidate.text))
                token_ids = token_ids[:_MAX_CANDIDATE_TOKENS]
                ids[row, slot, rank, : len(token_ids)] = torch.tensor(token_ids)
                candidate_weights[row, slot, rank] = candidate.weight
    word_selector, ids, gates, candidate_weights, mask_weights = (
        tensor.to(language_model.device)
        for tensor in (word_selector, ids, gates, candidate_weights, mask_weights)
    )
    is_learned = any(doubt.has_learned_blend for row in doubts for doubt in row)
    blend = None if is_learned else EmbeddingBlend(gates, candidate_weights, mask_weights)
    return DoubtSlots(word_selector, ids, ids != language_model.pad_id, blend)
