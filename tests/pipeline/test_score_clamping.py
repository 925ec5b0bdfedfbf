"""The score follows the displayed words: a doubt may weaken it, but never reverses its sign."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mswohhf.asr.transcript_alignment import assign_transcript
from mswohhf.core.analysis import Revision
from mswohhf.core.doubt import Candidate, CorrectionResult, Doubt
from mswohhf.core.segment import Segment
from mswohhf.pipeline.input_stages import TranscribedInput
from mswohhf.pipeline.scoring_stages import score_inputs

WORDS = st.sampled_from(["love", "hate", "not", "great", "awful", "the", "film", "never", "fine"])


@st.composite
def generate_doubted_sentence(draw):
    words, doubts = draw(st.lists(WORDS, min_size=1, max_size=5)), []
    for index in sorted(draw(st.sets(st.integers(0, len(words) - 1), max_size=2))):
        doubt = Doubt(
            index, index + 1, (Candidate(draw(WORDS), 0, weight=1),), draw(st.floats(0, 1))
        )
        doubts.append(doubt.apply_decision(True) if draw(st.integers(0, 3)) == 3 else doubt)
    return assign_transcript([Segment()], " ".join(words))[0], CorrectionResult(tuple(doubts))


@settings(max_examples=30)
@given(st.lists(generate_doubted_sentence(), min_size=1, max_size=3))
def test_a_score_lies_between_that_of_the_displayed_words_and_zero(analyzer, sentences):
    segments, corrections = zip(*sentences, strict=True)
    inputs = [TranscribedInput("test", segments)]
    (analysis,) = score_inputs(analyzer.get_scorer(), inputs, corrections, "listening")

    displayed_texts = [segment.corrected_text for segment in analysis.segments]
    retyped = analyzer.revise(
        analysis, Revision(texts=dict(enumerate(displayed_texts)), mswom="off")
    )

    for actual, bound in zip(
        (analysis, *analysis.segments), (retyped, *retyped.segments), strict=True
    ):
        assert min(bound.score, 0) - 1e-3 <= actual.score <= max(bound.score, 0) + 1e-3


def test_a_doubt_that_would_reverse_the_score_scales_it_by_its_gate(analyzer):
    (segment,) = assign_transcript([Segment()], "i love it")
    doubt = Doubt(1, 2, (Candidate("hate", 0, weight=1),), gate=0.8)

    (blended,) = analyzer.get_scorer().run_model([(segment, CorrectionResult((doubt,)))])
    (clamped,) = analyzer.get_scorer().score_segments([segment], [CorrectionResult((doubt,))])

    assert blended.score < 0 < clamped.score == pytest.approx(0.2 * clamped.uncorrected_score)


def test_a_correct_sentence_keeps_its_sign(analyzer):
    analysis = analyzer.analyze(text="I don't think anyone could hate this course")
    assert analysis.score * analysis.uncorrected_score > 0
