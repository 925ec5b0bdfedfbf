"""`SentimentModel`, the interface between the pipeline and a model that scores segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from mswohhf.core.analysis import Internals
from mswohhf.core.doubt import Doubt
from mswohhf.core.segment import Segment


@dataclass(frozen=True)
class Prediction:
    """A sentiment model's output for one segment. Only the score is required."""

    score: float
    """On CMU-MOSI's scale of -3 to 3. The pipeline clamps it to that range."""
    internals: Internals | None = None
    """The attention weights and other intermediate values that the figures plot."""
    weighted_doubts: Sequence[Doubt] | None = None
    """The segment's doubts, in their given order, if the model predicts their blend weights."""


class SentimentModel(Protocol):
    """A regressor from segments to sentiment scores. Several threads may call it at once."""

    def estimate_length(self, segment: Segment) -> int:
        """Return a positive length for `segment`, in tokens. A batch has similar lengths."""

    def predict_batch(
        self, segments: Sequence[Segment], doubts: Sequence[Sequence[Doubt]]
    ) -> Sequence[Prediction]:
        """Return one prediction for each segment, in order.

        Args:
            segments: At least one. Corrections are already substituted, and each word is a single
                spoken word. Any of `words`, `audio` and `video` may be absent.
            doubts: For each segment, the uncorrected words that may be ASR errors, with their
                candidates. A model that does not blend embeddings ignores them.
        """
