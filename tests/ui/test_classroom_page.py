"""Browser tests of the Classroom and Lesson sets pages."""

import re

from browser import (
    SCORE_FLIP_EXAMPLE,
    build_file_payload,
    click_text,
    download_file,
    fill_textbox,
    get_trace_values,
    select_option,
    upload_files,
    wait_for_rerun,
)
from playwright.sync_api import expect

from mswohhf.teaching.lessons import LESSONS, VIEW_TITLES, flatten_steps

PROJECTOR_HEIGHT = 720
REFERENCE_WORDS = {"cool.flac": "cool", "boring.flac": "boring", "ridiculous.flac": "ridiculous"}
"""The sentiment word that is misrecognized in each clip."""
EXPECTED_TEXT_BY_VIEW = {
    "heard": (".sentiment-label", re.compile("negative -")),
    "said": (".mismatch", "fool"),
    "record": ("p.explanation", re.compile("With no recording")),
    "recognisers": (".cards", re.compile("wav2vec2.*Whisper.*Parakeet", re.S)),
    "parts": ("p.explanation", re.compile(r"\+0\.[2-9]\d from the face")),
    "tam": ("[data-module=tam]", re.compile(r"most at [23]\.\d s.*looks pleased")),
    "cafm": ("[data-module=cafm]", re.compile("The words draw most on|about evenly")),
    "rates": (".data-table tr:nth-child(2)", re.compile(r"wav2vec2\d+/\d+")),
}
"""A selector and its text, for the views whose expected content does not depend on the clip."""


def assert_guess_view(page, clip_name):
    word = REFERENCE_WORDS[clip_name]
    assert word not in page.get_by_test_id("stMain").text_content()
    click_text(page, "Reveal")
    expect(page.locator("p.explanation")).to_have_text(
        re.compile(f"“{word}” was heard as .* repaired")
    )


def assert_score_view(page, clip_name):
    verdicts = page.locator(".sentiment-label").all_inner_texts()
    reference, uncorrected, corrected = (float(verdict.split()[-1]) for verdict in verdicts)
    explanation = page.locator("p.explanation").inner_text()
    match clip_name:
        case "cool.flac":
            assert uncorrected < 0 < corrected == reference
            assert "turns the score around" in explanation
        case "lame.flac":
            assert reference < -1
            assert uncorrected == corrected > -0.5
            assert "missed it" in explanation
        case "grim.flac":
            assert reference < 0 < corrected
            assert "wrongly corrected to “great”" in explanation
        case _:
            assert clip_name is None
            assert abs(corrected - reference) < abs(uncorrected - reference)
            assert "and repaired" in explanation


def assert_stress_view(page):
    outcomes = page.locator(".trial").all_inner_texts()
    repaired_count = sum("repaired" in outcome for outcome in outcomes)
    expect(page.locator(".figure-caption")).to_contain_text(
        f"Of {len(outcomes)} damaged tries: {repaired_count} repaired"
    )
    best_trial = page.locator(".trial[aria-current]")
    expect(best_trial).to_contain_text("repaired")
    expect(page.locator(".degraded")).to_contain_text(best_trial.get_attribute("title"))
    page.wait_for_function("() => document.querySelector('audio').played.length")


def assert_noise_sweep_view(page):
    uncorrected_wers, uncorrected_scores, corrected_wers, corrected_scores = get_trace_values(
        page, "noise-sweep", "y"
    )
    assert (len(uncorrected_wers), uncorrected_wers[0], corrected_wers[0]) == (6, 0.2, 0)
    assert uncorrected_scores[0] < 0 < corrected_scores[0]
    expect(page.locator("p.explanation")).to_contain_text(f"from 20% to {uncorrected_wers[-1]:.0%}")


def assert_step_content(page, step):
    match step.view:
        case "guess":
            assert_guess_view(page, step.clip)
        case "repaired":
            expect(page.locator(".data-table td").first).to_have_text(REFERENCE_WORDS[step.clip])
        case "ladder":
            pattern = f"“Ours, .* is the first to rewrite .*“{REFERENCE_WORDS[step.clip]}”"
            expect(page.locator("p.explanation").first).to_have_text(re.compile(pattern))
        case "score":
            assert_score_view(page, step.clip)
        case "break":
            assert_stress_view(page)
        case "noise":
            assert_noise_sweep_view(page)
        case _:
            selector, expected_text = EXPECTED_TEXT_BY_VIEW[step.view]
            expect(page.locator(selector).first).to_have_text(expected_text)


def get_audio_weight(page):
    return float(re.search(r"([\d.]+) on the voice", page.locator("p.explanation").inner_text())[1])


def test_every_lesson_step_shows_its_expected_content_without_scrolling(app_url, open_page):
    page = open_page(f"{app_url}/classroom", height=PROJECTOR_HEIGHT)
    audio_weights_by_clip = {}
    for lesson_name, chapters in LESSONS.items():
        page.locator(".st-key-lesson_menu button").first.click()
        wait_for_rerun(page)
        click_text(page, lesson_name)
        page.keyboard.press("Escape")
        steps = flatten_steps(chapters)
        for step in steps:
            expect(page.locator("h1")).to_have_text(VIEW_TITLES[step.view])
            expect(page.locator(".question")).to_have_text(step.question)
            if step.view == "fbafm":
                audio_weights_by_clip[step.clip] = get_audio_weight(page)
            else:
                assert_step_content(page, step)
            view_box = page.locator(".st-key-stage").bounding_box()
            assert view_box["y"] + view_box["height"] <= PROJECTOR_HEIGHT, step
            click_text(page, "Start again" if step is steps[-1] else "Next step")

    assert len({*audio_weights_by_clip.values()}) == len(audio_weights_by_clip) > 1


def test_degradation_persists_across_pages_and_an_empty_transcript_is_not_an_error(
    app_url, open_page
):
    page = open_page(f"{app_url}/classroom")
    click_text(page, "Damage")
    page.get_by_role("slider", name="Noise").press("End")
    expect(page.locator("p.explanation")).to_contain_text("No words were heard")

    for page_title in ("Inside the model", "Analyze"):
        page.keyboard.press("Escape")
        click_text(page, page_title)
        expect(page.locator(".degraded")).to_contain_text("wav2vec2 · damaged: noise at -30 dB")
        expect(page.locator(".error-message")).to_have_count(0)
    click_text(page, "Remove the damage")
    expect(page.locator(".transcript ins").first).to_have_text("cool")


def test_a_saved_lesson_set_opens_in_another_session(app_url, open_page):
    text_with_errors = "The acting was grate. It was a waist of time. The end was so offal. " * 2
    page = open_page(f"{app_url}/sets")
    click_text(page, SCORE_FLIP_EXAMPLE)
    fill_textbox(page, "A question", "<b>Why</b> *so*?")
    click_text(page, "Add to the set")
    click_text(page, "Type")
    page.get_by_role("textbox", name="A sentence").fill(text_with_errors)
    click_text(page, "Score the text")
    click_text(page, "Add to the set")
    lesson_set_bytes = download_file(page, "Save the set").read_bytes()

    page = open_page(f"{app_url}/sets")
    upload_files(page, build_file_payload("a.lesson", lesson_set_bytes))
    click_text(page, "Teach it")

    expect(page.locator(".question")).to_have_text("<b>Why</b> *so*?")
    expect(page.locator(".projector-text")).to_have_text("the ending is really fool")
    click_text(page, "1 of 9")
    select_option(page, "Step", "8.")
    page.keyboard.press("Escape")
    doubt_buttons = page.locator(".st-key-doubt button")
    expect(doubt_buttons.nth(3)).to_be_visible()
    doubt_buttons.last.click()
    doubted_text = doubt_buttons.last.inner_text().split(": ")[1]
    expect(page.locator("p.explanation")).to_contain_text(doubted_text)
