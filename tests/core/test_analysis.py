"""The values that an analysis derives from its segments."""

import pytest

from mswohhf.core.analysis import Analysis, SegmentAnalysis, get_sentiment_label
from mswohhf.core.doubt import CorrectionResult
from mswohhf.core.errors import NothingToShow
from mswohhf.core.segment import Segment, Word


def build_segment_analysis(score, word_count):
    """Build a segment's analysis without internals, whose uncorrected score is `-score`."""
    segment = Segment((Word("so"),) * word_count)
    return SegmentAnalysis(score, -score, score, ("text",), CorrectionResult(), segment, None)


def test_missing_internals_raise_nothing_to_show():
    with pytest.raises(NothingToShow, match="no attention weights"):
        build_segment_analysis(1.0, 1).get_internals()


def test_score_weights_segments_by_word_count():
    segments = build_segment_analysis(2.0, 3), build_segment_analysis(-2.0, 1)
    analysis = Analysis("", "", None, "off", segments)
    assert (analysis.score, analysis.uncorrected_score) == (1.0, -1.0)


@pytest.mark.parametrize(
    ("score", "name"),
    [(-3, "Strongly negative"), (-0.6, "Weakly negative"), (0.4, "Neutral"), (1.6, "Positive")],
)
def test_sentiment_label_is_that_of_the_nearest_integer(score, name):
    assert get_sentiment_label(score) == name
