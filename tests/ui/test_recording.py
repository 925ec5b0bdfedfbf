"""Browser tests of the microphone, the webcam and the Live page, in Chromium and in Firefox."""

import base64
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager

import numpy as np
import pytest
from browser import click_text, create_tracked_page, wait_for_rerun
from playwright.sync_api import expect

from mswohhf.core.segment import SAMPLE_RATE
from mswohhf.media.playback import encode_wav

FIREFOX_PATH = shutil.which("firefox") or shutil.which("firefox-esr")
FIREFOX_PREFERENCES = {
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "media.autoplay.default": 0,
}
# Wraps `getUserMedia` to record every track that it opens. Given a WAV file in Base64, it also
# replaces the audio track with that, because Firefox's fake microphone produces only a tone.
MEDIA_DEVICES_SCRIPT = """(() => {
  const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  const base64Wav = "%s";
  window.openedTracks = [];
  navigator.mediaDevices.getUserMedia = async (constraints) => {
    const stream = await getUserMedia(constraints);
    if (base64Wav) {
      const context = new AudioContext(), output = context.createMediaStreamDestination();
      const bytes = Uint8Array.from(atob(base64Wav), (character) => character.charCodeAt(0));
      const buffer = await context.decodeAudioData(bytes.buffer);
      const source = new AudioBufferSourceNode(context, { buffer, loop: true });
      source.connect(output);
      source.start();
      stream.getAudioTracks().forEach((track) => (track.stop(), stream.removeTrack(track)));
      stream.addTrack(output.stream.getAudioTracks()[0]);
    }
    openedTracks.push(...stream.getTracks());
    return stream;
  };
})()"""


def have_all_tracks_ended(page):
    return page.evaluate(
        "() => openedTracks.length && openedTracks.every((track) => track.readyState === 'ended')"
    )


@contextmanager
def run_null_audio_server():
    """Run a private PulseAudio with a null sink, and yield the environment of its clients."""
    with tempfile.TemporaryDirectory() as directory:
        socket_path = f"{directory}/s"
        command = [
            "pulseaudio",
            "-n",
            "--exit-idle-time=-1",
            "--load=module-null-sink",
            f"--load=module-native-protocol-unix auth-anonymous=1 socket={socket_path}",
        ]
        environment = os.environ | {
            "HOME": directory,
            "XDG_RUNTIME_DIR": directory,
            "PULSE_SERVER": f"unix:{socket_path}",
        }
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:
            try:
                yield environment
            finally:
                server.terminate()


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser_and_init_script(request, chromium, playwright, speech_waveform):
    """A browser, and the script with which its microphone plays `speech` in a loop."""
    if request.param == "chromium":
        yield chromium, MEDIA_DEVICES_SCRIPT % ""
        return
    if not (FIREFOX_PATH and shutil.which("pulseaudio")):
        pytest.skip("needs Firefox and PulseAudio on the PATH")
    base64_wav = base64.b64encode(encode_wav(np.pad(speech_waveform, (0, SAMPLE_RATE)))).decode()
    # Firefox starts no AudioContext unless there is an output device.
    with run_null_audio_server() as environment:
        firefox = playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=FIREFOX_PATH,
            firefox_user_prefs=FIREFOX_PREFERENCES,
            env=environment,
        )
        yield firefox, MEDIA_DEVICES_SCRIPT % base64_wav
        firefox.close()


@pytest.fixture
def open_recording_page(app_url, browser_and_init_script):
    """A function that opens a path of the app in a browser with fake media devices."""
    browser, init_script = browser_and_init_script
    context = browser.new_context(viewport={"width": 1280, "height": 1200})
    context.add_init_script(init_script)

    def open_path(path=""):
        page = create_tracked_page(context)
        page.goto(f"{app_url}/{path}")
        expect(page.locator("h1")).to_be_visible()
        wait_for_rerun(page)
        return page

    yield open_path
    context.close()


def test_a_typed_reference_is_kept_after_a_recording(open_recording_page):
    page = open_recording_page("classroom")
    click_text(page, "Clip")
    click_text(page, "Microphone")
    # Key presses, because in Firefox `fill` dispatches no event to the page.
    page.get_by_role("textbox", name="What I said").select_text()
    page.keyboard.type("My own words")

    page.get_by_role("button", name="Record", exact=True).click()
    at_least_six_seconds = re.compile(r"^(?!00:0[0-5])\d\d:\d\d$")
    expect(page.get_by_test_id("stAudioInputWaveformTimeCode")).to_have_text(at_least_six_seconds)
    page.get_by_role("button", name="Stop recording").click()

    expect(page.locator(".banner")).to_contain_text("Recording.wav · heard by wav2vec2")
    expect(page.locator(".projector-text")).to_contain_text("ending w")
    expect(page.get_by_role("textbox", name="What I said")).to_have_value("My own words")


def test_double_clicks_make_one_recording_and_the_camera_is_released(open_recording_page):
    page = open_recording_page()
    click_text(page, "Webcam")
    for button_label, seconds in (("Turn on the camera", 1), ("Retake", 6)):
        page.get_by_role("button", name=button_label).dblclick()
        page.get_by_role("button", name="Start recording").dblclick()
        expect(page.get_by_text(f"Recording… {seconds} s")).to_be_visible()
        page.get_by_role("button", name="Stop", exact=True).dblclick()
    page.get_by_role("button", name="Use this recording").dblclick()

    expect(page.locator(".banner")).to_contain_text("Recording.webm")
    expect(page.locator(".transcript").first).to_contain_text("ending was")
    assert have_all_tracks_ended(page)


def test_live_shows_utterances_while_recording_and_analyzes_the_whole_on_stop(open_recording_page):
    page = open_recording_page("live")
    page.get_by_role("button", name="Start listening").click()

    expect(page.locator(".live-segment").nth(1)).to_be_visible()
    expect(page.locator(".live-segment").first).to_contain_text("ending was wonderful")
    expect(page.locator(".score-timeline .positive").first).to_be_visible()
    page.get_by_role("button", name="Stop", exact=True).click()

    expect(page.locator(".banner")).to_contain_text("Live.wav")
    expect(page.locator(".transcript").first).to_contain_text("ending was")
    page.wait_for_function("() => document.querySelector('audio')?.duration > 9")
    assert have_all_tracks_ended(page)
