"""The `off` method: no correction."""

from collections.abc import Sequence

from mswohhf.core.doubt import CorrectionResult
from mswohhf.core.segment import Segment
from mswohhf.correction.methods import CorrectionMethod


class NoCorrection(CorrectionMethod):
    """Leaves the hypothesis unchanged."""

    title = "Off"
    sort_order = 0
    evidence_label = "Nothing"
    offers_corrections = False

    def resolve_proposals(self, proposals: Sequence[Segment]) -> list[CorrectionResult]:
        return [CorrectionResult()] * len(proposals)
