"""The selectable variants of the Multimodal Sentiment Word Optimization Module (MSWOM).

Each is a file in this package with one subclass of `CorrectionMethod`. The file's name is the value
of `--mswom`.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from mswohhf.core.alignment import WordEdit
from mswohhf.core.doubt import CorrectionResult, Doubt, MethodDecision
from mswohhf.core.segment import Segment
from mswohhf.runtime.plugins import Plugin

if TYPE_CHECKING:
    from mswohhf.correction.corrector import Corrector
    from mswohhf.text_models.language_model import LanguageModel

WordSpan = tuple[int, int]
"""The start and stop indices of a range of a segment's words."""


class CorrectionMethod(Plugin):
    """A method of ASR error correction. A subclass must define `title` and `resolve_proposals`.

    Correction has two steps, so that the first can run on each segment as soon as it is
    transcribed, and the second on a batch. Neither receives a segment without words.

    Args:
        language_model: The masked language model.
        load_corrector: Returns the checkpoint's corrector. A method that needs it calls this.
    """

    evidence_label = ""
    """The inputs that the method uses, as displayed in the comparison of methods."""
    offers_corrections = True
    """Whether it offers corrections that a user can accept or reject."""
    error_score_label = "Chance it was misheard"
    """The display label of `CorrectionResult.word_error_scores`."""

    def __init__(
        self, language_model: LanguageModel, load_corrector: Callable[[], Corrector]
    ) -> None:
        pass

    def generate_proposal(self, segment: Segment) -> Any:
        """Do the work that needs no large model and gains nothing from batching.

        Returns:
            Any value that `resolve_proposals` accepts. By default, the segment.
        """
        return segment

    def resolve_proposals(self, proposals: Sequence[Any]) -> list[CorrectionResult]:
        """Compute one result for each output of `generate_proposal`."""
        raise NotImplementedError

    def correct_segments(
        self, segments: Sequence[Segment], proposals: Sequence[Any] = ()
    ) -> list[CorrectionResult]:
        """Run both steps, and return one result for each segment: an empty one if it has no words.

        Args:
            segments: Segments with or without words.
            proposals: One for each segment that has words, if they are already computed.
        """
        proposals = proposals or [
            self.generate_proposal(segment) for segment in segments if segment.words
        ]
        results = iter(self.resolve_proposals(proposals))
        return [next(results) if segment.words else CorrectionResult() for segment in segments]

    def explain_spans(
        self, segment: Segment, result: CorrectionResult, spans: Sequence[WordSpan]
    ) -> list[MethodDecision]:
        """Explain the decision on each span, given this method's `result` for `segment`."""
        return [MethodDecision("left", "It takes the words as they were heard.")] * len(spans)

    @staticmethod
    def get_evaluation_edits(hypothesis: Sequence[str], doubts: Sequence[Doubt]) -> list[WordEdit]:
        """Return the edits to the normalized `hypothesis` on which the method is evaluated."""
        return [doubt.to_edit() for doubt in doubts if doubt.is_corrected]


CORRECTION_METHODS = CorrectionMethod.discover_plugins()
