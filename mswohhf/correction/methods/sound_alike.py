"""The `sound-alike` method: correction from the text alone, by context and pronunciation."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from mswohhf.core.doubt import CorrectionResult, MethodDecision
from mswohhf.core.segment import Segment
from mswohhf.correction.decision import compute_word_error_scores, select_doubts
from mswohhf.correction.explanations import explain_span
from mswohhf.correction.methods import CorrectionMethod, WordSpan

if TYPE_CHECKING:
    from mswohhf.correction.corrector import Corrector
    from mswohhf.correction.segment_context import RankedCandidates
    from mswohhf.text_models.language_model import LanguageModel


class SoundAlikeCorrection(CorrectionMethod):
    """Ranks candidates with the trained corrector, ignoring any audio."""

    title = "Ours, sound-alike"
    sort_order = 2
    evidence_label = "Context and pronunciation"

    def __init__(
        self, language_model: LanguageModel, load_corrector: Callable[[], Corrector]
    ) -> None:
        self._language_model = language_model
        self._corrector = load_corrector()

    def select_inputs(self, segment: Segment) -> Segment:
        """Return the part of `segment` that this method may use."""
        return segment.strip_acoustics()

    def generate_proposal(self, segment: Segment) -> tuple[Segment, list[RankedCandidates]]:
        return segment, self._corrector.rank_candidates(self.select_inputs(segment))

    def resolve_proposals(
        self, proposals: Sequence[tuple[Segment, list[RankedCandidates]]]
    ) -> list[CorrectionResult]:
        first_pass = [rankings for _, rankings in proposals]
        rescored = self._corrector.rescore_with_masked_lm(first_pass, self._language_model)
        return [
            CorrectionResult(
                select_doubts(rankings, self._language_model),
                compute_word_error_scores(segment, rankings),
            )
            for (segment, _), rankings in zip(proposals, rescored, strict=True)
        ]

    def explain_spans(
        self, segment: Segment, result: CorrectionResult, spans: Sequence[WordSpan]
    ) -> list[MethodDecision]:
        first_pass = self._corrector.rank_candidates(
            self.select_inputs(segment), include_confident=True
        )
        (rankings,) = self._corrector.rescore_with_masked_lm([first_pass], self._language_model)
        return [explain_span(rankings, result.doubts, *span) for span in spans]
