"""The `listening` method: `sound-alike`, plus acoustic scores and the recognizer's confidence."""

from collections.abc import Sequence
from dataclasses import replace

from mswohhf.core.doubt import CorrectionResult, MethodDecision
from mswohhf.core.segment import Segment
from mswohhf.correction.methods import WordSpan
from mswohhf.correction.methods.sound_alike import SoundAlikeCorrection


class ListeningCorrection(SoundAlikeCorrection):
    """Ranks candidates with every available feature. Without audio, it equals `sound-alike`."""

    title = "Ours, listening"
    sort_order = 3
    evidence_label = "Those, and the sound"

    def select_inputs(self, segment: Segment) -> Segment:
        return segment

    def explain_spans(
        self, segment: Segment, result: CorrectionResult, spans: Sequence[WordSpan]
    ) -> list[MethodDecision]:
        decisions = super().explain_spans(segment, result, spans)
        if segment.acoustics:
            return decisions
        reason = "There is no sound to listen to, so this is the step before."
        return [replace(decision, reason=reason) for decision in decisions]
