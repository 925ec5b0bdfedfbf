"""The text, structure and escaping of the HTML fragments, the reports and the notebook view."""

from dataclasses import replace

import pytest
from bs4 import BeautifulSoup
from hypothesis import example, given
from hypothesis import strategies as st
from jinja2 import UndefinedError
from jinja2.runtime import Macro

from mswohhf import Failure, figures
from mswohhf.core.alignment import WordEdit
from mswohhf.core.analysis import Analysis, MethodComparison, SegmentAnalysis
from mswohhf.core.doubt import Candidate, CorrectionResult, Doubt, MethodDecision
from mswohhf.core.segment import Segment, Word
from mswohhf.figures import captions
from mswohhf.figures.markup import (
    classroom_macros,
    format_segment_label,
    html_macros,
    template_environment,
)
from mswohhf.figures.report import render_analysis_report
from mswohhf.figures.run_report import render_run_report
from mswohhf.media.degradation import Degradation
from mswohhf.teaching.board import Guess, Question
from mswohhf.teaching.outcomes import WordOutcome
from mswohhf.teaching.stress import Trial
from mswohhf.ui.examples import load_examples_run
from mswohhf.workbench.notes import Note
from mswohhf.workbench.records import Record
from mswohhf.workbench.run import RowFailure
from mswohhf.workbench.tables import CaseStudyRow

HTML_TAG = "<u id='x'>&amp;{{7*7}}</u>"


def parse_html(markup):
    return BeautifulSoup(str(markup), "html.parser")


def extract_text(markup):
    return " ".join(parse_html(markup).get_text().split())


def build_segment(words, *doubts):
    source = Segment(tuple(map(Word, words)))
    return SegmentAnalysis(1.0, -1.0, 1.0, ("text",), CorrectionResult(doubts), source, None)


def test_every_macro_renders_its_optional_fields(load_example_bundle):
    """Templates read attributes by name, so only rendering them detects a rename."""
    candidate = Candidate("cool", 1.0, 2.0, 0.5, weight=0.75, is_secondary_hypothesis=True)
    doubt = Doubt(1, 2, (candidate,), confidence=0.9, is_corrected=True)
    text_only_doubt = Doubt(1, 2, (replace(candidate, acoustic_score=None),))
    stored_analysis = load_example_bundle("cool.flac").analysis
    source = replace(
        stored_analysis.segments[0].source,
        words=(Word("so", edited=True), Word("fool."), Word("Yes")),
        edited_from="sew fool. Yes",
    )
    segment = replace(build_segment([], doubt), source=source, modalities=("text", "audio"))
    analysis = replace(stored_analysis, segments=(segment,))
    decisions = {
        "off": MethodDecision("left", "Unused."),
        "paper": MethodDecision("doubted", "Unsure.", "full"),
        "listening": MethodDecision("corrected", "Likely.", "cool", 0.9),
    }
    comparison = MethodComparison(1, 2, "fool", decisions, dict.fromkeys(decisions, 2.0))
    record = Record("a", "so", 1.0, 1.0, label=2.0, reference_score=1.5, recognizer="x", file="a")
    word_outcome = WordOutcome("cool", "fool", "cool", "repaired")
    trials = [
        Trial("noise", 2, Degradation(snr_db=5), Failure("a", ""), "cool", ()),
        Trial("noise", 1, Degradation(snr_db=9), analysis, "cool", [word_outcome]),
    ]
    question = Question("so fool", "fool", "cool", 2.2)
    guesses = [Guess(question, "Cool", 2), Guess(question, "full", 2)]
    cases = [
        (html_macros.render_paragraph, ["Failed.", "error-message"], "Failed."),
        (html_macros.render_sentiment_label, [2.0], "Positive +2.0"),
        (html_macros.render_score_scale, [analysis], "+3 positive △ as heard -1.0"),
        (html_macros.render_modality_badges, [analysis], "✓ Words ✓ Voice Face not used"),
        (html_macros.render_table, [[{"Heading": "cell"}]], "Heading cell"),
        (html_macros.render_doubt, [segment, text_only_doubt], "fool.?"),
        (
            html_macros.render_transcript,
            [[segment]],
            "so fool. cool. Yes The boxed words are edits. Before them it was: sew fool. Yes",
        ),
        (html_macros.render_doubt_heading, [segment, doubt], "90% sure “cool” is what a second"),
        (
            html_macros.render_method_comparison,
            [comparison, "paper"],
            "cool, 90% sure. Likely. +2.0 positive",
        ),
        (html_macros.render_weight_cell, [0.25], "25%"),
        (html_macros.render_candidate_table, [doubt], "Sound Weight cool +1.0 +2.0 75%"),
        (
            html_macros.render_candidate_table,
            [text_only_doubt],
            "Sounds alike Weight cool +1.0 50% 75%",
        ),
        (
            html_macros.render_aligned_transcripts,
            [{"A": ("so cool", 1.0), "B": ("so", None)}],
            "A +1.0 B",
        ),
        (
            html_macros.render_case,
            [CaseStudyRow.from_record(record), Note(("irony",), "Check it.")],
            "label +2.0 · score +1.0 · added by recognition +0.5 · a, x Heard +1.0 so irony Check",
        ),
        (html_macros.render_architecture_diagram, [segment], "Words Voice (Face not used)"),
        (classroom_macros.render_uncorrected_transcript, [[segment]], "so fool.? Yes"),
        (
            classroom_macros.render_score_cards,
            [[("Title", 2.0, "words")]],
            "Title Positive +2.0 words",
        ),
        (
            classroom_macros.render_trial_grid,
            [trials, trials[1]],
            "repaired step 1 “fool” ∅ nothing heard",
        ),
        (
            classroom_macros.render_live_scores,
            [[segment], 4],
            "+1.0 0:04 Weakly positive +1.0 so fool.",
        ),
        (
            classroom_macros.render_guess_histogram,
            [question, guesses, [("cool", 1)]],
            "1 of 2 agree. cool \u00d7 1",
        ),
    ]

    for macro, arguments, expected_text in cases:
        actual_text = extract_text(macro(*arguments))
        assert "".join(expected_text.split()) in "".join(actual_text.split()), macro.name
    assert {macro for macro, _, _ in cases} == {
        macro
        for module in (html_macros, classroom_macros)
        for macro in vars(module).values()
        if isinstance(macro, Macro)
    }


def test_unknown_attribute_fails_even_in_a_type_test():
    template = template_environment.from_string("{{ word.renamed is number }}")

    with pytest.raises(UndefinedError, match="Word has no attribute 'renamed'"):
        template.render(word=Word("so"))


def test_transcript_marks_corrections_and_doubts():
    corrected = Doubt(0, 2, (Candidate("amazing", 1.0),), confidence=0.8, is_corrected=True)
    uncorrected = Doubt(4, 5, (Candidate("sad", 1.0),), confidence=0.2)
    segment = build_segment("a mazing but so sat".split(), corrected, uncorrected)

    marks = parse_html(html_macros.render_transcript([segment])).select("del, ins, .doubted")
    repeated_text = extract_text(html_macros.render_transcript([segment, segment]))
    heading = extract_text(html_macros.render_doubt_heading(segment, uncorrected))

    assert [(mark.name, mark.text) for mark in marks] == [
        ("del", "a mazing"),
        ("ins", "amazing"),
        ("span", "sat"),
    ]
    assert repeated_text == " ".join(["a mazing amazing but so sat?"] * 2)
    assert heading == "sat? doubted, 20% sure of “sad”"


def test_correction_inherits_trailing_punctuation():
    doubt = Doubt(3, 4, (Candidate("great", 1.0),), is_corrected=True)
    segment = build_segment("The acting was grate.".split(), doubt)

    assert extract_text(html_macros.render_transcript([segment])) == "The acting was grate. great."


def test_candidate_table_lists_five_candidates_and_sums_the_rest():
    candidates = tuple(
        Candidate(f"w{index}", index - 1.0, 0.0, 0.5, weight=0.125) for index in range(8)
    )

    rows = parse_html(html_macros.render_candidate_table(Doubt(0, 1, candidates))).select("tr")

    header, first, *_, last = ([cell.text for cell in row.select("th, td")] for row in rows)
    assert (len(rows), header[2]) == (7, "Sound")
    assert (first, last) == (["w0", "-1.0", "0.0", "12%"], ["3 more", "38%"])


def test_case_shows_aligned_word_error_and_zero_label():
    record = Record(
        "a",
        "it was offal",
        -2.0,
        0.5,
        (WordEdit(2, 3, ("awful",)),),
        label=0.0,
        reference="it was awful",
        reference_score=-2.2,
    ).compute_derived_fields()

    fragment = parse_html(html_macros.render_case(CaseStudyRow.from_record(record)))

    assert extract_text(fragment).startswith(
        "Correction hurt · label 0.0 · score -2.0 · added by recognition -0.2 · a"
    )
    names, *_, last_column = (
        [extract_text(cell) for cell in column.select(":scope > span")]
        for column in fragment.select(".aligned > span")
    )
    assert names == ["Said -2.2", "Heard +0.5", "Corrected -2.0"]
    assert last_column == ["awful", "offal", "awful"]
    assert [span.text for span in fragment.select(".mismatch")] == ["offal"]


def test_score_that_rounds_to_zero_has_no_sign():
    assert extract_text(html_macros.render_sentiment_label(-0.04)) == "Neutral 0.0"


def test_segment_label_has_number_timestamp_and_optional_score(load_example_bundle):
    analysis = load_example_bundle("cool.flac").analysis

    assert format_segment_label(analysis, 0) == f"Utterance 1 at 0:00, score {analysis.score:+.1f}"
    assert format_segment_label(analysis, 0, with_score=False) == "Utterance 1 at 0:00"


@pytest.mark.slow
@given(st.text("<>&\"'{}%u/ ;", min_size=1).map(str.strip).filter(bool))
@example(HTML_TAG)
def test_macros_escape_user_text(text):
    doubt = Doubt(1, 2, (Candidate(text, 0.0),), confidence=0.2)
    segment = build_segment([text, text], doubt)
    case = CaseStudyRow.from_record(Record(text, f"a{text}", 0.0, 0.0))

    for markup, min_count in (
        (html_macros.render_paragraph(text), 1),
        (html_macros.render_table([{text: text}]), 2),
        (html_macros.render_transcript([segment]), 2),
        (html_macros.render_doubt_heading(segment, doubt), 2),
        (html_macros.render_candidate_table(doubt), 1),
        (
            html_macros.render_aligned_transcripts(
                {text: (f"so{text}", 0.0), "b": (f"no{text}", None)}
            ),
            1,
        ),
        (html_macros.render_case(case, Note((text,), text)), 4),
    ):
        assert extract_text(markup).count(" ".join(text.split())) >= min_count
        assert not parse_html(markup).u


def test_report_escapes_text_and_explains_missing_figures(analyzer):
    analysis = analyzer.analyze(text=f"fun {HTML_TAG}", mswom="off")

    page = parse_html(render_analysis_report(replace(analysis, id=HTML_TAG, notes=(HTML_TAG,))))

    assert [page.title.text, page.h1.text, page.select_one(".note").text] == [HTML_TAG] * 3
    assert page.u is None
    assert page.select_one(".transcript").text.strip() == f"fun {HTML_TAG}"
    assert len(page.select(".plotly-graph-div")) == 2
    assert "neither was used" in page.select(".note")[-1].text


@pytest.mark.slow
def test_report_has_every_figure_of_a_clip_with_all_modalities(load_example_bundle):
    bundle = load_example_bundle("wonderful.webm")
    doubted_segment = load_example_bundle("cool.flac").analysis.segments[0]
    analysis = replace(bundle.analysis, segments=(*bundle.analysis.segments, doubted_segment))

    page = parse_html(render_analysis_report(analysis, 0, bundle.effects[0]))

    assert len(page.select(".plotly-graph-div")) == 5
    assert [heading.text[:11] for heading in page.select("h2")[:2]] == [
        "Utterance 1",
        "Utterance 2",
    ]
    assert page.select_one(".data-table td").text == "cool"
    assert len(page.select(".moments :is(.tone, .expression, .ablation-result)")) == 4
    assert not page.select(".note")


@pytest.mark.slow
def test_run_report_lists_rows_failures_and_inputs():
    run = load_examples_run().of("wav2vec2")
    run = replace(run, failures=[RowFailure("gone.wav", HTML_TAG)], inputs={"t.csv": "abc"})

    page = parse_html(render_run_report(run))

    assert len(page.select("article")) == len(run.records)
    assert {"Metrics", "Causes", "Confusion matrix"} <= {tag.text for tag in page.select("h3")}
    assert {"gone.wav", HTML_TAG, "t.csv", "abc"} <= {cell.text for cell in page.select("td")}


def test_notebook_view_marks_corrections_and_has_no_script():
    doubt = Doubt(1, 2, (Candidate("great", 1.0),), is_corrected=True)
    segments = build_segment(["So", "grate."], doubt), build_segment(HTML_TAG.split())
    analysis = Analysis("a", "", "whisper", "listening", segments, (HTML_TAG,))

    fragment = parse_html(analysis._repr_html_())

    assert (fragment.select_one("del").text, fragment.ins.text) == ("grate.", "great")
    assert (fragment.u, fragment.script) == (None, None)
    for expected_text in ("a, heard by whisper", "Utterance 2", "Without correction: -1.0"):
        assert expected_text in extract_text(fragment)


def test_analysis_without_internals_has_nothing_to_show(load_example_bundle):
    bundle = load_example_bundle("wonderful.webm")
    segment = replace(bundle.analysis.segments[0], internals=None)
    analysis = replace(bundle.analysis, segments=(segment,))

    for build_view in (
        figures.tam_figure,
        figures.cafm_figure,
        figures.fbafm_figure,
        figures.moments_html,
    ):
        with pytest.raises(figures.NothingToShow, match="no attention weights"):
            build_view(analysis)
    assert captions.build_tam_caption(segment) == ""
    assert captions.build_cafm_caption(segment) == ""
    assert captions.build_fbafm_caption(segment) == ""
    assert render_analysis_report(analysis, 0, bundle.effects[0]).count("no attention weights") == 2
    assert segment.text in extract_text(analysis._repr_html_())
