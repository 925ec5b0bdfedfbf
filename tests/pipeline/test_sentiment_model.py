"""The pipeline with a second `SentimentModel`, which reports no internals."""

import json
from dataclasses import replace

import pytest

from mswohhf import Analyzer, Item, Revision, figures, load, make_run
from mswohhf.core.doubt import Candidate, CorrectionResult, Doubt
from mswohhf.core.errors import NothingToShow
from mswohhf.core.lexicon import load_valences
from mswohhf.core.segment import Segment, Word
from mswohhf.models.sentiment_model import Prediction
from mswohhf.ui.examples import get_example

VALENCES = load_valences()


class LexiconModel:
    """Scores a segment as the sum of its words' VADER valences."""

    def estimate_length(self, segment):
        return len(segment.words) + 1

    def predict_batch(self, segments, doubts):
        return [
            Prediction(sum((VALENCES.get(word, 0.0) for word in segment.normalized_words), 0.0))
            for segment in segments
        ]


@pytest.fixture(scope="module")
def lexicon_analyzer(analyzer):
    lexicon_analyzer = Analyzer(device="cpu")
    scorer = analyzer.get_scorer().copy_with_model(LexiconModel())
    lexicon_analyzer.get_extractor = analyzer.get_extractor
    lexicon_analyzer.get_scorer = lambda: scorer
    return lexicon_analyzer


@pytest.fixture(scope="module")
def saved_run(lexicon_analyzer, tmp_path_factory):
    """A clip in which wav2vec2 misrecognizes "cool" as a negative word, and a text."""
    path = tmp_path_factory.mktemp("runs") / "lexicon.run"
    items = [Item("clip", get_example("cool.flac").path), Item("text", text="It was nice.")]
    make_run(items, save=path, asr="wav2vec2", analyzer=lexicon_analyzer)
    return load(path)


def test_a_saved_run_has_the_scores_with_and_without_correction(saved_run):
    clip, text = saved_run.analyses

    (segment,) = clip.segments
    hypothesis_valence = VALENCES[segment.source.normalized_words[segment.doubts[0].start]]
    assert clip.uncorrected_score == pytest.approx(hypothesis_valence)
    assert clip.score == pytest.approx(VALENCES["cool"])
    assert clip.uncorrected_score < 0 < clip.score
    assert json.loads(json.dumps(text.to_dict()))["score"] == VALENCES["nice"]
    assert [analysis.segments[0].internals for analysis in (clip, text)] == [None, None]


def test_scores_are_clamped_to_the_scale(lexicon_analyzer):
    texts = ["good good good", "bad bad bad"]

    assert [lexicon_analyzer.analyze(text=text, mswom="off").score for text in texts] == [3, -3]


def test_a_stored_analysis_can_be_revised_and_its_methods_compared(lexicon_analyzer, saved_run):
    analysis = saved_run.analyses[0]

    revised = lexicon_analyzer.revise(analysis, Revision(texts={0: "it is fun"}))
    (comparison,) = lexicon_analyzer.ladders(analysis)

    assert revised.score == pytest.approx(VALENCES["fun"])
    assert comparison.scores["off"] == pytest.approx(analysis.uncorrected_score)
    assert comparison.scores["listening"] == pytest.approx(analysis.score)


def test_effects_ablate_words_and_modalities_but_no_frames(lexicon_analyzer, saved_run):
    effects = lexicon_analyzer.effects(saved_run.analyses[0])

    assert dict(effects.without_word)["cool"] == 0
    assert effects.parts == {"text": VALENCES["cool"], "audio": 0}
    assert effects.without_frames == {}


def test_a_figure_of_internals_has_nothing_to_show(saved_run):
    with pytest.raises(NothingToShow, match="no attention weights"):
        figures.cafm_figure(saved_run.analyses[0])


def test_predicted_blend_weights_keep_the_spans_of_the_hypothesis(analyzer):
    class HalfGateModel(LexiconModel):
        def predict_batch(self, segments, doubts):
            return [
                Prediction(0.0, weighted_doubts=[replace(doubt, gate=0.5) for doubt in row])
                for row in doubts
            ]

    segment = Segment(tuple(map(Word, "wonder full and sad".split())))
    rewritten = Doubt(0, 2, (Candidate("wonderful", 0.0),)).apply_decision(True)
    blended = Doubt(3, 4, (Candidate("bad", 0.0),), has_learned_blend=True)
    scorer = analyzer.get_scorer().copy_with_model(HalfGateModel())

    (analysis,) = scorer.run_model([(segment, CorrectionResult((rewritten, blended)))])

    assert analysis.doubts == (rewritten, replace(blended, gate=0.5))
