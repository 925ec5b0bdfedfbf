"""Browser tests of the Error analysis page."""

import io
import json
import socket
import zipfile

import pytest
from browser import (
    build_file_payload,
    click_text,
    download_file,
    fill_textbox,
    get_displayed_score,
    locate_figure,
    run_app_server,
    select_option,
    upload_files,
    wait_for_rerun,
)
from playwright.sync_api import expect

from mswohhf import load
from mswohhf.workbench.sources import load_shipped_run

OPEN_BUTTON_SELECTOR = "[class*=st-key-open-] button:visible"
ROW_ID_SELECTOR = ".row-summary .muted"


@pytest.fixture
def offline_environment(tmp_path):
    """Environment variables under which no corpus is present and every download fails."""
    # The proxy's port is bound but not listening, so connections to it are refused.
    with socket.socket() as proxy_socket:
        proxy_socket.bind(("127.0.0.1", 0))
        proxy_url = f"http://127.0.0.1:{proxy_socket.getsockname()[1]}"
        yield {"MSWOHHF_DATA": str(tmp_path), "HTTPS_PROXY": proxy_url, "NO_PROXY": ""}


def get_row_count(page):
    return int(page.locator(".row-count").inner_text().split()[0])


def clear_uploads(page):
    page.get_by_role("button", name="Clear these files").click()
    wait_for_rerun(page)


def build_table_payload(rows):
    return build_file_payload("grow.txt", "\n".join(["transcript,label", *rows]))


def test_shipped_predictions_can_be_filtered_opened_compared_and_exported(
    app_url, open_page, corpus
):
    page = open_page(f"{app_url}/errors", height=900)
    select_option(page, "Predictions", "MOSI-SpeechBrain; paper")
    assert get_row_count(page) == 686

    matrix_cells = locate_figure(page, "confusion").locator(".textpoint text")
    cell_count = int(matrix_cells.nth(1).text_content())
    matrix_cells.nth(1).click(force=True)
    expect(page.locator(".row-count")).to_have_text(f"{cell_count} of 686 rows")
    colors = matrix_cells.evaluate_all("cells => cells.map(cell => getComputedStyle(cell).fill)")
    assert {*colors} == {"rgb(0, 0, 0)"}
    fill_textbox(page, "Search", "THE")
    page.locator("[class*=st-key-page-]").get_by_text("2", exact=True).click()
    wait_for_rerun(page)
    filtered_count, row_ids = get_row_count(page), page.locator(ROW_ID_SELECTOR).all_inner_texts()
    page.locator(OPEN_BUTTON_SELECTOR).nth(7).click()
    click_text(page, "Open in Analyze")

    expect(page.locator(".banner")).to_contain_text("paper checkpoint")
    expected_score = load_shipped_run("mosi:speechbrain:paper").get_record(row_ids[7]).score
    assert abs(get_displayed_score(page) - expected_score) < 0.15
    expect(page.locator(".aligned .names")).to_contain_text("Said")
    page.go_back()
    expect(page.locator(ROW_ID_SELECTOR)).to_have_text(row_ids)
    expect(page.locator(".row-summary").nth(7)).to_be_in_viewport()
    assert get_row_count(page) == filtered_count < cell_count

    click_text(page, "Clear the selection")
    select_option(page, "Compare with", "MOSI-IBM; default")
    expect(page.get_by_role("columnheader", name="Difference")).to_be_visible()
    expect(page.locator(".aligned .names").first).to_contain_text("MOSI-IBM")
    click_text(page, "Slices")
    select_option(page, "Slice by", "speaker")
    expect(page.locator(".data-table tr")).to_have_count(32)
    page.get_by_text("Case study", exact=True).nth(2).click()
    click_text(page, "Export")
    assert r"\begin{tabular}" in download_file(page, "LaTeX").read_text()
    select_option(page, "Table or figure", "Cases")
    case_study_id = page.locator(ROW_ID_SELECTOR).nth(2).inner_text()
    svg = download_file(page, "SVG").read_text()
    assert case_study_id in svg
    assert "(b)" not in svg


def test_an_extended_batch_keeps_its_notes_and_is_saved_for_later_sessions(
    app_url, open_page, home_directory, video_path
):
    rows = ["I loved it,2", '"broken,1', "So very dull,-2"]
    page = open_page(f"{app_url}/errors")
    click_text(page, "Your own")
    upload_files(page, build_table_payload(rows))
    expect(page.locator(".error-message")).to_contain_text("Row 3 of grow.txt: it has a stray")
    fill_textbox(page, "Search", "dull")
    second_page = open_page(f"{app_url}/errors")
    click_text(second_page, "Saved runs")
    fill_textbox(second_page, "Search", "dull")

    for tab, note_text in ((page, "from one tab"), (second_page, "from another")):
        tab.get_by_role("button", name="Note").first.click()
        tab.get_by_role("textbox", name="Note", exact=True).fill(note_text)
    for tab in (page, second_page):
        click_text(tab, "Save")
        tab.keyboard.press("Escape")
        wait_for_rerun(tab)
    upload_files(page, build_table_payload(["A dull one above,-1", *rows]))

    expect(page.locator(".row-count")).to_have_text("2 of 3 rows")
    annotated_row = page.locator(".diff", has_text="from one tab")
    expect(annotated_row).to_contain_text("from another")
    expect(annotated_row).to_contain_text("very")

    fill_textbox(page, "Search", "")
    clear_uploads(page)
    for clip_count, clip_name in enumerate(("cool.flac", "lame.flac"), 1):
        upload_files(page, video_path.with_name(clip_name))
        expect(page.locator(".row-count")).to_have_text(f"{clip_count} of {clip_count} rows")
    (run_path,) = (home_directory / "mswohhf" / "runs").glob("Uploaded-clips-*.run")
    click_text(page, "Export")
    assert load(download_file(page, "Saved run")).records == load(run_path).records

    page = open_page(f"{app_url}/errors")
    click_text(page, "Saved runs")
    page.locator(OPEN_BUTTON_SELECTOR).first.click()
    click_text(page, "Open in Analyze")
    expect(page.locator(".transcript ins").first).to_have_text("cool")
    click_text(page, "Reject")
    assert json.loads(download_file(page, "JSON").read_text())["score"] < 0


def test_a_zip_distinguishes_file_names_that_are_ambiguous_in_an_upload(
    app_url, open_page, video_path
):
    table = "file,label\na/1.flac,2\nb/1.flac,-2\n"
    first_clip = video_path.with_name("cool.flac").read_bytes()
    with zipfile.ZipFile(zip_buffer := io.BytesIO(), "w") as archive:
        archive.writestr("study/two.csv", table)
        archive.writestr("study/a/1.flac", first_clip)
        archive.writestr("study/b/1.flac", video_path.with_name("boring.flac").read_bytes())
    page = open_page(f"{app_url}/errors")
    click_text(page, "Your own")

    upload_files(
        page, build_file_payload("two.csv", table), build_file_payload("1.flac", first_clip)
    )
    expect(page.locator(".error-message")).to_contain_text(
        ["a/1.flac is ambiguous", "b/1.flac is ambiguous"]
    )
    clear_uploads(page)
    upload_files(page, build_file_payload("study.zip", zip_buffer.getvalue()))

    expect(page.locator(".row-count")).to_have_text("2 of 2 rows")
    expect(page.locator(".diff", has_text="boring")).to_have_count(1)


def test_a_table_can_reference_only_the_clips_uploaded_with_it(app_url, open_page, video_path):
    server_path = video_path.with_name("cool.flac")
    table = f"id;file;text;label\na;{video_path.name};;2,5\nb;;awful;-3\nc;{server_path};;1\n"
    page = open_page(f"{app_url}/errors")
    click_text(page, "Your own")
    upload_files(
        page,
        build_file_payload("mine.csv", table),
        build_file_payload(video_path.name, video_path.read_bytes()),
    )

    expect(page.locator(".row-count")).to_have_text("2 of 2 rows")
    expect(page.locator(".error-message")).to_contain_text("Row 4 of mine.csv: there is no file")


def test_notes_persist_across_an_offline_restart_and_are_hidden_from_remote_sessions(
    app_url, open_page, home_directory, offline_environment
):
    page = open_page(f"{app_url}/errors")
    click_text(page, "Bundled examples")
    page.get_by_role("button", name="Note").first.click()
    page.get_by_role("textbox", name="Tags").fill("noise, to check")
    page.get_by_role("textbox", name="Note", exact=True).fill("=1+1 <b>odd</b>")
    click_text(page, "Save")
    expect(page.locator(".diff").first).to_contain_text("to check")
    export_path = download_file(page, "Export all rows")
    assert "'=1+1 <b>odd</b>" in export_path.read_text("utf-8-sig")

    with run_app_server(home_directory, **offline_environment) as offline_url:
        page = open_page(f"{offline_url}/errors")
        expect(page.get_by_text("so these are the bundled examples")).to_be_visible()
        expect(page.locator(".diff").first).to_contain_text("=1+1 <b>odd</b>")

    page = open_page(f"{app_url}/errors", extra_http_headers={"X-Forwarded-For": "127.0.0.2"})
    click_text(page, "Bundled examples")
    expect(page.get_by_text("last only for this visit")).to_be_visible()
    expect(page.locator(".diff").first).not_to_contain_text("odd")
    click_text(page, "Import notes")
    upload_files(page, build_file_payload("rows.csv", export_path.read_bytes()))
    expect(page.locator(".diff").first).to_contain_text("to check")
    expect(page.get_by_text("Notes added to 1 row.")).to_be_visible()
