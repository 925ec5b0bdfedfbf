"""Candidate generation, acoustic scoring, ranking and the decision rule."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from clips import create_utterance_audio
from hypothesis import given
from hypothesis import strategies as st

from mswohhf.asr.ctc import BLANK_ID, decode_characters_greedy, decode_ctc_greedy
from mswohhf.asr.transcript_alignment import assign_transcript
from mswohhf.core.alignment import WordEdit, apply_edits, count_corrections, find_word_edits
from mswohhf.core.analysis import Revision
from mswohhf.core.doubt import Candidate, CorrectionResult, Doubt, apply_corrections
from mswohhf.core.segment import Segment, Word
from mswohhf.core.text import normalize_text
from mswohhf.correction.acoustic_scoring import CtcScorer, score_characters
from mswohhf.correction.decision import select_doubts
from mswohhf.correction.methods import CORRECTION_METHODS
from mswohhf.correction.pronunciation import encode_word
from mswohhf.correction.ranking_features import collate_features
from mswohhf.ui.examples import get_example, get_examples


@pytest.fixture(scope="module")
def corrector(analyzer):
    return analyzer.get_scorer().get_corrector()


@pytest.fixture(scope="module")
def analyses(analyzer):
    modalities = ("text", "audio")
    return {
        example.file: analyzer.analyze(example.path, asr=example.asr, modalities=modalities)
        for example in get_examples()
    }


def build_segment(text, spoken_text=None):
    audio = spoken_text and create_utterance_audio(spoken_text)
    return assign_transcript([Segment(acoustics=audio)], text)[0]


def generate_rankings_by_span(corrector, text):
    rankings = corrector.generate_candidates(build_segment(text))
    return {
        (ranking.candidate_set.start, ranking.candidate_set.stop): ranking for ranking in rankings
    }


def find_ranking(rankings, start):
    """Return the ranking of the one-word span at index `start`."""
    (ranking,) = (
        ranking
        for ranking in rankings
        if (ranking.candidate_set.start, len(ranking.span_words)) == (start, 1)
    )
    return ranking


def set_probabilities(ranking, candidate, probability, keep_probability):
    """Give `candidate` that probability, and every other candidate 0."""
    is_candidate = np.array(ranking.candidate_set.candidates) == candidate
    assert is_candidate.any()
    return replace(
        ranking,
        keep_probability=keep_probability,
        candidate_probabilities=probability * is_candidate,
    )


@pytest.mark.parametrize(
    ("hypothesis", "span", "candidate"),
    [
        ("the plot was offal", (3, 4), "awful"),
        ("it was a mazing", (2, 4), "amazing"),
        ("i died of board om", (3, 5), "boredom"),
        ("i can stand it", (1, 2), "cant"),
        ("the film was verygood", (3, 4), "very good"),
        ("it was so disapointin", (3, 4), "disappointing"),
    ],
)
def test_candidates_cover_each_kind_of_error(corrector, hypothesis, span, candidate):
    rankings = generate_rankings_by_span(corrector, hypothesis)

    assert candidate in rankings[span].candidate_set.candidates


def test_a_phonetic_misspelling_is_encoded_like_its_word():
    assert encode_word("fone") == encode_word("phone")


@pytest.mark.model
def test_the_ctc_score_favors_the_spoken_word():
    segment = build_segment("it was so sad you know", "it was so bad you know")

    hypothesis_scores, reference_scores = CtcScorer(segment).score_phrases(3, 4, ["sad", "bad"])

    assert (reference_scores > hypothesis_scores + 3).all()
    assert reference_scores == pytest.approx([0, 0], abs=0.5)


def test_the_character_score_favors_a_runner_up_letter():
    alphabet = ["", *" abdst"]
    probabilities = np.eye(len(alphabet))[[alphabet.index(letter) for letter in "sad"]] + 1e-6
    probabilities[0, alphabet.index("b")] = 0.5

    decoded_score, runner_up_score, unlikely_score = score_characters(
        decode_characters_greedy(np.log(probabilities), alphabet), ["sad", "bad", "tad"]
    )

    assert decoded_score > runner_up_score > unlikely_score + 5
    assert score_characters([Word("sad")], ["sad", "bad"]).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("hypothesis", "reference", "restored"),
    [
        ("it was good", "it was not good", "not good"),
        ("i would watch it again", "i would never watch it again", "never watch"),
        ("i like it", "i didn't like it", "didn't like"),
    ],
)
def test_a_deleted_negation_is_restored_from_the_audio(analyzer, hypothesis, reference, restored):
    (result,) = (
        analyzer.get_scorer()
        .get_correction_method("listening")
        .correct_segments([build_segment(hypothesis, reference)])
    )

    assert [(doubt.candidates[0].text, doubt.is_corrected) for doubt in result.doubts] == [
        (restored, True)
    ]


@pytest.mark.model
def test_a_normalized_word_matches_the_audio_with_or_without_its_apostrophe():
    for spoken_text in ("so it's good", "so its good"):
        scorer = CtcScorer(build_segment("so is good", spoken_text))
        assert scorer.score_phrases(1, 2, ["its"])[0, 0] > -0.5


def test_beam_search_prefers_a_vocabulary_word_and_can_spell_a_name(corrector):
    log_probs = create_utterance_audio("zorblax was so boring").ctc_log_probs
    # Make the blank more probable than the last token.
    log_probs[-2, [BLANK_ID, log_probs[-2].argmax()]] = -0.3, -1.4

    assert decode_ctc_greedy(log_probs)[-1].text != "boring"
    assert corrector.models.beam_search.decode(log_probs) == ("zorblax", "was", "so", "boring")


WORDS = st.lists(st.sampled_from(["a", "amazing", "mazing", "so", "sad"]), min_size=1, max_size=6)


@given(WORDS, WORDS)
def test_edits_never_overlap_and_use_only_words_of_the_two_texts(hypothesis, other_words):
    edits = find_word_edits(hypothesis, other_words)

    boundaries = [index for edit in edits for index in (edit.start, edit.stop)]
    assert boundaries == sorted(boundaries)
    assert set(apply_edits(hypothesis, edits)) <= {*hypothesis, *other_words}
    assert find_word_edits(hypothesis, hypothesis) == []


def test_edits_cover_the_smallest_word_spans():
    edits = find_word_edits("it was a mazing and sat".split(), "it was amazing and sad".split())
    assert edits == [WordEdit(2, 4, ("amazing",)), WordEdit(5, 6, ("sad",))]


@pytest.mark.parametrize(
    ("other_text", "expected_edits"),
    [
        ("it is not good", [WordEdit(2, 3, ("not", "good"))]),
        ("it is good not", [WordEdit(2, 3, ("good", "not"))]),
        ("it is very good", []),
    ],
)
def test_an_inserted_word_is_an_edit_only_if_it_is_a_negation(other_text, expected_edits):
    assert find_word_edits("it is good".split(), other_text.split()) == expected_edits


def test_a_rewritten_span_shifts_the_later_blended_doubts():
    joined = Doubt(0, 2, (Candidate("amazing", 0),), is_corrected=True, mode="rewritten")
    blended = Doubt(3, 4, (Candidate("fun", 0),))
    segment = Segment(tuple(map(Word, ["a", "mazing", "and", "fan"])))

    corrected_segment, (shifted,) = apply_corrections(segment, [joined, blended])

    assert (corrected_segment.normalized_words, shifted.start) == (["amazing", "and", "fan"], 2)


@pytest.mark.parametrize(
    ("file", "error_count", "fix_count", "correction_count"),
    [
        ("wonderful.webm", 0, 0, 0),
        ("boring.flac", 1, 1, 1),
        ("ridiculous.flac", 1, 1, 1),
        ("cool.flac", 1, 1, 1),
        ("lame.flac", 1, 0, 0),
        ("grim.flac", 1, 0, 1),
    ],
)
def test_the_examples_have_the_error_and_fix_counts_of_their_titles(
    analyses, file, error_count, fix_count, correction_count
):
    example = get_example(file)
    hypothesis, _ = analyses[file].flatten_words_and_doubts()

    counts = count_corrections(
        hypothesis, normalize_text(example.reference), analyses[file].list_corrections()
    )

    assert (counts.sentiment_error_count, counts.fix_count, counts.correction_count) == (
        error_count,
        fix_count,
        correction_count,
    )


def test_correction_flips_the_polarity_of_one_example(analyses):
    assert analyses["cool.flac"].uncorrected_score < -0.25 < 2 < analyses["cool.flac"].score


@pytest.mark.parametrize(
    ("recognizer", "hypothesis", "reference", "probability", "keep_probability", "is_corrected"),
    [
        ("wav2vec2", "sat", "sad", 0.4, 0.2, True),
        ("wav2vec2", "sat", "sad", 0.25, 0.01, False),
        ("wav2vec2", "sad", "said", 0.4, 0.2, False),
        ("whisper", "sat", "sad", 0.4, 0.2, False),
        ("whisper", "sat", "sad", 0.8, 0.2, True),
        (None, "sat", "sad", 0.6, 0.35, False),
        (None, "sat", "sad", 0.7, 0.25, True),
        (None, "sadde", "sad", 0.7, 0.25, False),
    ],
)
def test_the_correction_threshold_depends_on_the_words_and_their_source(
    corrector,
    language_model,
    recognizer,
    hypothesis,
    reference,
    probability,
    keep_probability,
    is_corrected,
):
    segment = replace(
        build_segment(f"it was {hypothesis}"),
        recognizer=recognizer,
        is_lexicon_free=recognizer == "wav2vec2",
    )
    ranking = find_ranking(corrector.generate_candidates(segment), start=2)
    ranking = set_probabilities(ranking, reference, probability, keep_probability)

    (doubt,) = select_doubts([ranking], language_model)

    assert (doubt.candidates[0].text, doubt.is_corrected) == (reference, is_corrected)


def test_json_marks_a_correction_that_joins_words(analyzer):
    (segment,) = analyzer.analyze(text="it was a mazing", mswom="off").segments
    doubt = Doubt(2, 4, (Candidate("amazing", 1.0),), confidence=0.8, is_corrected=True)

    words = replace(segment, correction_result=CorrectionResult((doubt,))).to_dict()["words"]

    assert [word["corrected"] for word in words] == [None, None, "amazing", ""]
    assert words[2]["confidence"] == 0.8


def test_a_correction_scores_the_same_as_an_accepted_doubt(analyzer, analyses):
    analysis = analyses["cool.flac"]
    (doubt,) = analysis.segments[0].doubts

    def approximate_revised_score(**changes):
        return pytest.approx(analyzer.revise(analysis, Revision(**changes)).score, abs=1e-4)

    assert analysis.segments[0].internals.words[-1] == "cool"
    assert analysis.score == approximate_revised_score(decisions={(0, doubt.start): True})
    assert analysis.uncorrected_score == approximate_revised_score(
        decisions={(0, doubt.start): False}
    )
    assert analysis.uncorrected_score == approximate_revised_score(mswom="off")


def test_blend_weights_equal_the_ranker_probabilities(corrector, language_model):
    ranking = find_ranking(corrector.generate_candidates(build_segment("it was sat")), start=2)
    ranking = set_probabilities(ranking, "sad", 0.26, keep_probability=0.7)

    (doubt,) = select_doubts([ranking], language_model)

    assert (doubt.mode, doubt.is_corrected, doubt.gate) == ("blended", False, pytest.approx(0.3))
    assert doubt.gate * (1 - doubt.mask_ratio) * doubt.candidates[0].weight == pytest.approx(0.26)


def test_restoring_the_text_modality_restores_the_corrections(analyzer, analyses):
    audio_only = analyzer.revise(analyses["boring.flac"], Revision(modalities=("audio",)))

    assert audio_only.list_corrections() == []
    assert (
        analyzer.revise(audio_only, Revision()).list_corrections()
        == analyses["boring.flac"].list_corrections()
    )


def test_a_correction_survives_an_edit_only_outside_its_span(analyzer, analyses):
    analysis = analyses["boring.flac"]
    *leading_words, _ = analysis.transcript.split()

    edited_outside = analyzer.revise(analysis, Revision(texts={0: f"Well, {analysis.transcript}"}))
    edited_inside = analyzer.revise(
        analysis, Revision(texts={0: " ".join([*leading_words, "foreign"])})
    )

    assert [edit.start for edit in edited_outside.list_corrections()] == [len(leading_words) + 1]
    assert edited_inside.list_corrections() == []


def test_the_paper_method_doubts_one_position_and_rewrites_nothing(analyzer):
    analysis = analyzer.analyze(text="it was a really wooden performance by him", mswom="paper")

    (doubt,) = analysis.segments[0].doubts
    assert (doubt.start, doubt.is_corrected, analysis.list_corrections()) == (4, False, [])
    assert len(doubt.candidates) > 25
    assert 0 < doubt.gate < 1
    assert analysis.score != analysis.uncorrected_score


@pytest.mark.parametrize(
    "text",
    [
        "I can stand it.",
        "The train leaves at 9:30 from Zürich.",
        "Not bad, but I like the old one.",
        "so 好",
        "a",
    ],
)
def test_correct_text_is_not_changed(analyzer, text):
    analysis = analyzer.analyze(text=text)
    assert len(analysis.segments[0].correction_result.word_error_scores) == len(text.split())
    assert analysis.list_corrections() == []


@pytest.mark.parametrize("text", ["really badass", "he is so dorky"])
def test_slang_is_not_doubted(analyzer, text):
    assert analyzer.analyze(text=text).segments[0].doubts == ()


def test_the_paper_method_is_evaluated_on_its_best_candidate_if_that_differs():
    doubts = [
        Doubt(index, index + 1, (Candidate("fun", 0.1), Candidate("sad", 0.9))) for index in (0, 1)
    ]
    assert CORRECTION_METHODS["paper"].get_evaluation_edits(["sad", "sat"], doubts) == [
        WordEdit(1, 2, ("sad",))
    ]
    assert CORRECTION_METHODS["listening"].get_evaluation_edits(["sad", "sat"], doubts) == []


def select_doubt_texts(corrector, language, text, *predictions):
    """Apply the decision rule to (span, candidate, probability) triples."""
    rankings = generate_rankings_by_span(corrector, text)
    ranked = [
        set_probabilities(rankings[span], candidate, probability, keep_probability=0.05)
        for span, candidate, probability in predictions
    ]
    return [doubt.candidates[0].text for doubt in select_doubts(ranked, language)]


def test_the_most_probable_of_overlapping_doubts_is_kept(corrector, language_model):
    predictions = ((3, 4), "losing", 0.6), ((2, 4), "amazing", 0.9), ((6, 7), "awful", 0.5)
    text = "it was a mazing but so awfal"

    assert select_doubt_texts(corrector, language_model, text, *predictions) == ["amazing", "awful"]


def test_a_spelling_variant_is_not_doubted(corrector, language_model):
    assert select_doubt_texts(corrector, language_model, "it was o k", ((2, 4), "okay", 0.9)) == []


def test_masked_lm_rescoring_applies_only_without_audio(corrector, language_model):
    text = "it was a complete waist of time"
    first_pass = [
        corrector.rank_candidates(build_segment(text, spoken_text))
        for spoken_text in (None, "it was a complete waste of time")
    ]

    typed, with_audio = corrector.rescore_with_masked_lm(first_pass, language_model)

    before, after = (find_ranking(rankings, start=4) for rankings in (first_pass[0], typed))
    assert after.candidate_set.candidates[after.best_index] == "waste"
    assert after.best_probability > before.best_probability
    assert all(ranking.masked_lm_features is None for ranking in with_audio)


def test_a_candidate_that_changes_no_sentiment_is_not_a_doubt(corrector, language_model):
    predictions = ((1, 2), "plot", 0.9), ((3, 4), "awful", 0.9)
    assert select_doubt_texts(corrector, language_model, "the plod was awfal", *predictions) == [
        "awful"
    ]


def test_a_training_speaker_is_ranked_only_by_held_out_models(corrector):
    speaker, fold = next(iter(corrector.speaker_folds.items()))
    fold_rankers = copy.deepcopy(corrector.rankers)
    for index in range(len(fold_rankers)):
        fold_rankers[index] = fold_rankers[fold]
    unseen_segment, training_segment = (
        replace(build_segment("the plot was offal"), speaker=name) for name in ("", speaker)
    )
    rankings = corrector.generate_candidates(training_segment)

    features = [
        *map(torch.from_numpy, collate_features([ranking.candidate_set for ranking in rankings]))
    ]
    expected = pytest.approx(
        [ranking.keep_probability for ranking in corrector.rank_candidates(training_segment)],
        abs=1e-5,
    )

    assert expected == [
        ranking.keep_probability
        for ranking in fold_rankers.assign_probabilities(rankings, features, None)
    ]
    assert expected != [
        ranking.keep_probability
        for ranking in corrector.rankers.assign_probabilities(rankings, features, None)
    ]
    assert (
        rankings[0].candidate_set.span_features.log_correct_count
        < corrector.generate_candidates(unseen_segment)[
            0
        ].candidate_set.span_features.log_correct_count
    )
