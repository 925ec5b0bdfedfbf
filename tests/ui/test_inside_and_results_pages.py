"""The Inside the model and Results pages, in Chromium."""

import json
import re

import pytest
from browser import click_text, get_trace_values, locate_figure
from playwright.sync_api import expect

from mswohhf.evaluation.results import load_bundled_evaluations
from mswohhf.models.checkpoint import Checkpoint


def test_selecting_a_word_highlights_and_plays_its_attended_spans(app_url, open_page, corpus):
    page = open_page(f"{app_url}/inside")
    click_text(page, "With a late smile")
    audio = page.locator(".moments audio")
    word = page.locator(".moments .row button").last
    (start, _), *_, (_, end) = json.loads(word.get_attribute("data-attention-targets"))["spans"] * 2

    audio_track, token_track = (
        page.locator(f".moments .{lane} .track").first for lane in ("waveform", "token")
    )
    assert (
        audio_track.bounding_box()["x"]
        == token_track.bounding_box()["x"]
        > word.bounding_box()["x"]
    )

    word.click()

    expect(page.locator(".moments [role=status]")).to_contain_text("“film” draws on the voice at")
    expect(page.locator(".moments .waveform mark").first).to_be_visible()
    expect(page.locator(".moments img.highlighted").first).to_be_visible()
    page.wait_for_function(
        "audio => audio.paused && audio.played.length", arg=audio.element_handle()
    )
    stop_time, duration = audio.evaluate("audio => [audio.currentTime, audio.duration]")
    assert audio.evaluate("audio => audio.played.start(0)") == pytest.approx(start - 0.1, abs=0.11)
    assert stop_time >= min(end, duration) - 0.01
    cursor_percent = page.locator(".moments").evaluate(
        "figure => parseFloat(figure.style.getPropertyValue('--cursor-position'))"
    )
    assert cursor_percent == pytest.approx(100 * stop_time / duration, abs=3)
    word.click()
    expect(page.locator(".moments :is(mark, .highlighted)")).to_have_count(0)


def test_results_are_drawn_beside_the_published_ones(app_url, open_page):
    page = open_page(f"{app_url}/results")

    expect(locate_figure(page, "comparison")).to_contain_text(re.compile("(?=.*0.872)(?=.*Ours)"))
    expect(page.get_by_role("columnheader", name="sound-alike")).to_have_count(2)
    expect(page.get_by_role("cell", name="no-tam").first).to_be_visible()
    for cell in ("73.5%", "73.32, 75.09, 0.9422", "80.32, 81.40, 0.7732", "Identity terms"):
        expect(page.get_by_role("cell", name=cell).first).to_be_visible()
    published_maes, measured_maes, *_ = get_trace_values(page, "comparison", "x")
    assert published_maes[-1] == 0.8723
    assert measured_maes == [
        evaluation.metrics.mae
        for evaluation in load_bundled_evaluations("test")
        if evaluation.name == "MOSI-SpeechBrain"
    ]
    assert sum(map(sum, get_trace_values(page, "calibration", "customdata"))) > 500
    assert get_trace_values(page, "curves", "y") == [*Checkpoint.open().loss_curves.values()]
