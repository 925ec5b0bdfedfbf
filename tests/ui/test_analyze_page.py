"""The Analyze page, in Chromium."""

import json

import numpy as np
import pytest
from browser import (
    SCORE_FLIP_EXAMPLE,
    build_file_payload,
    click_text,
    download_file,
    fill_textbox,
    get_displayed_score,
    get_trace_values,
    locate_figure,
    select_option,
    upload_files,
    wait_for_rerun,
)
from clips import write_clip
from playwright.sync_api import expect

from mswohhf.figures.captions import build_cafm_caption
from mswohhf.media.playback import encode_wav


def test_the_player_transcodes_a_format_that_browsers_do_not_support(
    app_url, open_page, tmp_path, speech_waveform
):
    frames = [(index / 2, np.zeros((48, 64, 3), np.uint8)) for index in range(8)]
    page = open_page(app_url)
    click_text(page, "Upload")
    upload_files(
        page, write_clip(tmp_path / "old.AVI", speech_waveform, frames=frames, video_codec="mpeg4")
    )

    expect(page.get_by_text("The face was not used")).to_be_visible()
    page.wait_for_function("() => document.querySelector('video')?.videoWidth == 64")
    assert page.locator("video").evaluate("video => video.duration") == pytest.approx(4, abs=0.3)


def test_an_uploaded_video_shows_its_transcript_score_and_three_figures(
    app_url, open_page, mosi_video_path, analyzer
):
    page = open_page(app_url)
    click_text(page, "Upload")
    upload_files(page, mosi_video_path)

    expect(page.locator(".transcript").first).to_contain_text("it was really good")
    expect(page.locator(".modality")).to_have_text(["✓ Words", "✓ Voice", "✓ Face"])
    assert get_displayed_score(page) > 1
    click_text(page, "Inside the model")
    (segment,) = analyzer.analyze(mosi_video_path).segments
    internals = segment.internals
    expect(page.locator(".moments .row .label")).to_have_text([*internals.words])
    expect(page.locator(".moments .faces img")).to_have_count(len(internals.video_times))
    expect(page.locator("[data-module=cafm]")).to_contain_text(build_cafm_caption(segment))
    # Each block has three traces, of which the first is the band of usual weights.
    traces = get_trace_values(page, "fbafm", "y")
    weights = [weight for index, trace in enumerate(traces) if index % 3 for weight in trace]
    np.testing.assert_allclose(sorted(weights), np.sort(internals.feature_weights, None), atol=1e-4)


def test_a_correction_is_shown_with_its_evidence_and_can_be_rejected(app_url, open_page):
    page = open_page(app_url)
    click_text(page, SCORE_FLIP_EXAMPLE)

    expect(page.locator(".transcript del + ins").first).to_have_text("cool")
    expect(page.locator(".data-table th")).to_have_text(["Candidate", "Context", "Sound", "Weight"])
    word_player = page.locator("audio").last
    page.wait_for_function("audio => audio.readyState > 0", arg=word_player.element_handle())
    assert 0.2 < word_player.evaluate("audio => audio.duration") < 1
    expect(page.get_by_text("Score before correction")).to_be_visible()
    assert get_displayed_score(page) > 0
    click_text(page, "Reject")
    assert get_displayed_score(page) < 0
    click_text(page, "Undo changes")
    assert get_displayed_score(page) > 0


def test_the_correction_methods_are_compared_on_a_doubted_word(app_url, open_page):
    page = open_page(app_url)
    click_text(page, SCORE_FLIP_EXAMPLE)
    expect(page.get_by_text("“cool” is what a second recogniser, Parakeet")).to_be_visible()

    click_text(page, "Compare the methods on each doubted word")

    expect(page.locator(".method-comparison li")).to_have_count(4)
    expect(page.locator(".method-comparison [aria-current] ins")).to_have_text("cool")
    uncorrected_score, *_, listening_score = map(
        float, page.locator(".method-comparison .score b").all_inner_texts()
    )
    assert uncorrected_score < 0 < listening_score == get_displayed_score(page)


def test_edits_and_modalities_change_the_score_and_the_downloads(app_url, open_page):
    page = open_page(app_url)
    fill_textbox(page, "Edit the transcript", "I hated this film")
    page.get_by_role("button", name="Voice").click()
    wait_for_rerun(page)

    assert get_displayed_score(page) < -1
    result = json.loads(download_file(page, "JSON").read_text())
    assert result["edited_transcript"] == "I hated this film"
    assert "audio" not in result["modalities"]
    assert result["transcript"] == result["segments"][0]["edited_from"] != "I hated this film"
    assert [word["edited"] for word in result["segments"][0]["words"]] == [
        False,
        True,
        False,
        False,
    ]
    # Without Enter, the click is what commits the edit.
    page.get_by_role("textbox", name="Edit the transcript").fill("I loathed this film")
    report_path = download_file(page, "HTML report")
    page.context.set_offline(True)
    page.goto(report_path.rename(report_path.with_suffix(".html")).as_uri())
    expect(page.locator(".transcript").first).to_have_text("I loathed this film")
    expect(page.locator(".edited")).to_have_text("loathed")
    expect(page.get_by_text("Before them it was: I really enjoyed")).to_be_visible()
    expect(page.locator(".js-plotly-plot").last).to_contain_text("usually")


def test_typed_text_is_escaped_and_empty_figures_show_a_reason(app_url, open_page):
    text = "<b>great</b> $x$ :red[fun] ![a](b)"
    page = open_page(app_url)
    click_text(page, "Type")
    page.get_by_role("textbox", name="A sentence").fill(text)
    click_text(page, "Score the text")

    expect(page.locator(".transcript").first).to_contain_text("$x$")
    expect(page.locator(".transcript :is(b, img, .katex)")).to_have_count(0)
    click_text(page, "Inside the model")
    expect(page.get_by_text("the voice and the face, and neither")).to_be_visible()
    expect(page.get_by_text("comes from the words alone")).to_be_visible()


def test_an_invalid_upload_shows_an_error_and_the_page_recovers(app_url, open_page):
    page = open_page(app_url)
    click_text(page, "Upload")
    upload_files(page, build_file_payload("a.mp4", b"no clip"))

    expect(page.locator(".error-message")).to_contain_text("not audio or video")
    click_text(page, "Example")
    click_text(page, SCORE_FLIP_EXAMPLE)
    assert get_displayed_score(page) > 0


def test_a_failed_job_clears_its_progress_text(app_url, open_page):
    page = open_page(app_url)
    click_text(page, "Upload")

    noise = np.random.default_rng(0).normal(0, 0.1, 3_000_000)
    upload_files(page, build_file_payload("a.wav", encode_wav(noise)))

    expect(page.locator(".error-message")).to_contain_text("No speech")
    expect(page.get_by_text("Listening…")).to_have_count(0)


def test_selecting_a_segment_on_the_timeline_plays_and_opens_it(
    app_url, open_page, tmp_path, speech_waveform
):
    page = open_page(app_url)
    click_text(page, "Upload")
    upload_files(
        page, write_clip(tmp_path / "long.wav", np.tile(np.pad(speech_waveform, (0, 48_000)), 3))
    )

    locate_figure(page, "timeline").locator(".bars .point").last.click(force=True)

    page.wait_for_function("() => document.querySelector('audio')?.currentTime > 13")
    wait_for_rerun(page)
    assert "Utterance 3 at 0:14" in page.locator(".st-key-segment").inner_html()

    page.get_by_role("textbox", name="Edit the transcript").fill("It was dreadful")
    select_option(page, "Utterance", "Utterance 1")
    expect(page.locator(".transcript").first).to_contain_text("really enjoyed")
    fill_textbox(page, "Edit the transcript", "")
    expect(page.locator(".error-message")).to_contain_text("That change was not made")
    select_option(page, "Utterance", "Utterance 2")
    fill_textbox(page, "Edit the transcript", "It was fine")
    result = json.loads(download_file(page, "JSON").read_text())
    assert result["edited_transcript"].endswith("wonderful. It was fine It was dreadful")
    click_text(page, "Corrected words")
    assert "It was dreadful" in download_file(page, "SRT").read_text().split("\n\n")[2]

    click_text(page, "Subtitles")
    subtitles = b"1\n00:00:07,000 --> 00:00:11,000\nthe ending was wonderful\n"
    page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(
        build_file_payload("a.srt", subtitles)
    )
    expect(page.locator(".banner")).to_contain_text("words from a transcript")
    wait_for_rerun(page)
    page.keyboard.press("Escape")
    (segment,) = json.loads(download_file(page, "JSON").read_text())["segments"]
    assert 8 < segment["words"][-1]["start"] < 11.5


def test_decisions_and_edits_persist_across_other_edits_another_recognizer_and_a_reload(
    app_url, open_page
):
    page = open_page(app_url)
    click_text(page, SCORE_FLIP_EXAMPLE)
    click_text(page, "Reject")
    fill_textbox(page, "Edit the transcript", "well the ending is really fool")

    def assert_edits_are_shown():
        expect(page.get_by_text("rejected by you")).to_be_visible()
        expect(page.locator(".edited")).to_have_text("well")
        assert get_displayed_score(page) < 0

    assert_edits_are_shown()
    click_text(page, "Whisper")
    expect(page.locator(".edited")).to_have_count(0)
    click_text(page, "wav2vec2")
    assert_edits_are_shown()
    page.reload()
    assert_edits_are_shown()
    click_text(page, "Accept")
    assert get_displayed_score(page) > 0
    other_session = open_page(page.url)
    expect(other_session.locator(".banner")).to_contain_text("wonderful.webm")


def test_a_custom_recognizer_is_validated_and_used(app_url, open_page, tmp_path):
    page, label = open_page(app_url), "Its name on Hugging Face"
    click_text(page, "Parakeet")
    expect(page.get_by_role("heading", name="What Parakeet heard")).to_be_visible()

    click_text(page, "Another model")
    fill_textbox(page, label, "wisper")
    expect(page.locator(".error-message")).to_contain_text("Unknown recognizer 'wisper'")
    fill_textbox(page, label, str(tmp_path))
    expect(page.locator(".error-message")).to_contain_text("it has no config.json")
    expect(page.get_by_role("heading", name="What Parakeet heard")).to_be_visible()
    expect(page.get_by_text("Your model", exact=True)).to_have_count(0)
    fill_textbox(page, label, "openai/whisper-tiny")

    expect(page.get_by_role("heading", name="What your model heard")).to_be_visible()
    assert (
        json.loads(download_file(page, "JSON").read_text())["recogniser"] == "openai/whisper-tiny"
    )
