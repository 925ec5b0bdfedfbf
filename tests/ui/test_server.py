"""The app's server: job scheduling, its listening address, class mode and session cleanup."""

import json
import re
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import numpy as np
from browser import (
    APP_PATH,
    SCORE_FLIP_EXAMPLE,
    click_text,
    create_tracked_page,
    download_file,
    fill_textbox,
    get_displayed_score,
    is_port_open,
    locate_figure,
    run_app_server,
    select_option,
    upload_files,
)
from clips import write_clip
from playwright.sync_api import expect
from polling import wait_until

HELPERS_DIRECTORY = str(Path(__file__).parents[1] / "helpers")


def test_examples_and_typed_text_need_no_speech_model_and_navigation_runs_no_job(
    chromium, tmp_path
):
    job_log = tmp_path / "jobs.log"
    command = ("job_logging_streamlit", "run", APP_PATH)
    with run_app_server(tmp_path, command, PYTHONPATH=HELPERS_DIRECTORY) as url:
        page = create_tracked_page(chromium.new_context(viewport={"width": 1280, "height": 1600}))
        page.goto(url)
        click_text(page, SCORE_FLIP_EXAMPLE)
        expect(page.locator(".transcript ins").first).to_have_text("cool")
        expect(page.locator(".scale")).to_be_visible()
        for label in (
            "Classroom",
            "Results",
            "Inside the model",
            "Measure the effect of each word",
        ):
            click_text(page, label)
        expect(locate_figure(page, "word-effects")).to_be_visible()
        expect(page.locator(".moments .row").first).to_be_visible()
        assert not job_log.exists()
        click_text(page, "Analyze")
        page.get_by_text("Parakeet", exact=True).click()
        expect(page.get_by_text("Loading the models")).to_be_visible()
        expect(page.get_by_text("Upload", exact=True)).to_be_visible()
        page.get_by_text("Type", exact=True).click()
        page.get_by_role("textbox", name="A sentence or a paragraph").fill("What a lovely film")
        click_text(page, "Score the text")
        assert get_displayed_score(page) > 1
        (tmp_path / "unblock_clip_queue").touch()
        click_text(page, "Example")
        click_text(page, SCORE_FLIP_EXAMPLE)
        click_text(page, "Parakeet")
        initial_log = job_log.read_text()

        for label in ("Classroom", "Results", "Corr", "Analyze"):
            click_text(page, label)

        assert job_log.read_text() == initial_log
        for label in ("Inside the model", "Analyze", "Inside the model"):
            click_text(page, label)
        # The effects of the modalities and of the words are each computed once.
        assert job_log.read_text() == f"{initial_log}job\njob\n"
        page.close()


def test_by_default_the_server_listens_on_localhost_only(app_url):
    assert not is_port_open("127.0.0.2", urlsplit(app_url).port)


def check_board_sharing(student, teacher):
    click_text(teacher, "I am the teacher")
    fill_textbox(teacher, "The key", "guessed")
    expect(teacher.locator(".error-message")).to_have_text("That is not the key.")
    fill_textbox(teacher, "The key", "open")
    click_text(student, "Analyze")
    click_text(student, "Example")
    click_text(student, SCORE_FLIP_EXAMPLE)
    click_text(student, "Classroom")
    click_text(student, "1 of 13")
    select_option(student, "Step", "6.")
    student.keyboard.press("Escape")
    expect(teacher.locator(".board-count")).to_have_text("0 shown, 0 waiting for the teacher.")
    click_text(student, "Add to the board")
    click_text(student, "Share it")
    student.keyboard.press("Escape")
    click_text(student, "Board")
    student.get_by_role("textbox", name="Your word").fill("<b>Cool</b>")
    click_text(student, "Add my guess")

    expect(student.locator(".board-count")).to_have_text("0 shown, 2 waiting for the teacher.")
    expect(
        student.get_by_role("button", name=re.compile("Reveal|Remove|Clear|Export"))
    ).to_have_count(0)
    expect(student.locator(".guesses, .data-table")).to_have_count(0)
    click_text(teacher, "Look for new entries")
    click_text(teacher, "Reveal these 2")
    expect(student.locator(".data-table td")).to_have_text(
        ["cool", "fool", "cool", "repaired", "1"]
    )
    expect(student.locator(".guesses")).to_contain_text("model +2.")
    expect(student.get_by_text("<b>cool</b>")).to_be_visible()
    assert len(download_file(teacher, "Export").read_text().splitlines()) == 3
    click_text(teacher, "Clear")
    click_text(teacher, "Remove every entry")
    expect(student.locator(".guesses, .data-table")).to_have_count(0)


def test_class_mode_starts_on_any_page_has_lower_limits_and_a_board_and_stores_no_notes(
    open_page, tmp_path, speech_waveform
):
    command = ("mswohhf", "app", "--class", "--server.address=127.0.0.1")
    with run_app_server(tmp_path, command, MSWOHHF_TEACHER_KEY="open") as url:
        page = open_page(f"{url}/inside")
        expect(page.locator(".moments .token").first).to_be_visible()
        page.locator(".architecture-diagram").get_by_text("FBAFM").click()
        expect(page.get_by_role("heading", name="FBAFM")).to_be_in_viewport()

        click_text(page, "Analyze")
        expect(page.get_by_text("Parakeet", exact=True)).to_be_visible()
        expect(page.get_by_text("Another model")).to_have_count(0)
        click_text(page, "Upload")
        upload_files(page, write_clip(tmp_path / "long.wav", np.tile(speech_waveform, 20)))
        expect(page.locator(".error-message")).to_contain_text("longer than 75 seconds")
        click_text(page, "Error analysis")
        expect(page.get_by_text("last only for this visit")).to_be_visible()
        check_board_sharing(student=page, teacher=open_page(f"{url}/board"))

    assert not list(tmp_path.rglob("notes.sqlite"))


def test_all_data_of_a_session_is_freed_after_it_disconnects(open_page, tmp_path, speech_waveform):
    temporary_directory = tmp_path / "tmp"
    temporary_directory.mkdir()
    command = (
        "object_counting_streamlit",
        "run",
        APP_PATH,
        "--server.disconnectedSessionTTL=5",
    )
    environment = {
        "PYTHONPATH": HELPERS_DIRECTORY,
        "TMPDIR": str(temporary_directory),
        "MSWOHHF_CLASS": "1",
    }

    def count_objects():
        request_path = tmp_path / "count_request"
        request_path.touch()
        wait_until(lambda: not request_path.exists())
        return json.loads((tmp_path / "object_counts.json").read_text())

    with run_app_server(tmp_path, command, **environment) as url:
        active_page, closing_page = open_page(url), open_page(url)
        click_text(closing_page, "Upload")
        upload_files(closing_page, write_clip(tmp_path / "private.wav", speech_waveform))
        audio_path = closing_page.locator("audio").first.get_attribute("src")
        click_text(closing_page, "Error analysis")
        click_text(closing_page, "Analyze")
        assert active_page.request.get(urljoin(url, audio_path)).ok
        assert [*temporary_directory.rglob("notes.sqlite")]
        assert all(count_objects().values())

        closing_page.close()
        # A count stalls the server, so the count waits until the files are deleted.
        wait_until(lambda: not [*temporary_directory.rglob("notes.sqlite")])
        wait_until(lambda: not any(count_objects().values()))

        assert count_objects() == {"requests": 0, "analyses": 0, "uploads": 0, "cached_words": 0}
        assert active_page.request.get(urljoin(url, audio_path)).status == 404
        assert not [*temporary_directory.rglob("notes.sqlite")]
        click_text(active_page, SCORE_FLIP_EXAMPLE)
        expect(active_page.locator(".transcript ins").first).to_have_text("cool")
