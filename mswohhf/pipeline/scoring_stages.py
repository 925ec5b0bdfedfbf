"""Stages 5 and 6, which work on a batch of inputs: correct and score.

Every analysis comes from these functions, whether its segments are fresh, cached or stored.
"""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from mswohhf.core.analysis import Analysis
from mswohhf.core.doubt import CorrectionResult, MethodName
from mswohhf.core.segment import Segment
from mswohhf.correction.methods import CorrectionMethod
from mswohhf.pipeline.input_stages import TranscribedInput

if TYPE_CHECKING:
    from mswohhf.pipeline.scorer import Scorer


def correct_inputs(
    method: CorrectionMethod, inputs: Sequence[TranscribedInput], proposals: Sequence[Any] = ()
) -> list[CorrectionResult]:
    """Stage 5: find and correct the ASR errors of all inputs, as one batch.

    Args:
        method: The correction method.
        inputs: The inputs to correct.
        proposals: The result of `method.generate_proposal` for each segment that has words, if
            already computed.

    Returns:
        One result for each segment of each input, in order.
    """
    return method.correct_segments(_flatten_segments(inputs), proposals)


def score_inputs(
    scorer: Scorer,
    inputs: Sequence[TranscribedInput],
    corrections: Sequence[CorrectionResult],
    mswom: MethodName,
) -> list[Analysis]:
    """Stage 6: score the segments of all inputs together, and build each input's analysis.

    Args:
        scorer: Holds the sentiment model.
        inputs: The inputs to score. Each has at least one segment.
        corrections: The result of `correct_inputs`.
        mswom: The name of the correction method, which the analyses record.
    """
    scored_segments = iter(scorer.score_segments(_flatten_segments(inputs), corrections))
    return [
        Analysis(
            transcribed.id,
            transcribed.transcript,
            transcribed.segments[0].recognizer,
            mswom,
            tuple(islice(scored_segments, len(transcribed.segments))),
            transcribed.notes,
            is_face_model_missing=transcribed.is_face_model_missing,
        )
        for transcribed in inputs
    ]


def _flatten_segments(inputs: Sequence[TranscribedInput]) -> list[Segment]:
    return [segment for transcribed in inputs for segment in transcribed.segments]
