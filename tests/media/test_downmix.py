"""Downmixing, audio stream selection and level normalization preserve all speech."""

import numpy as np
import pytest
import soundfile
from clips import write_clip
from speech_checks import SPEECH_REFERENCE, normalize_transcript

from mswohhf.core.paths import CALIBRATION_CLIP_PATH
from mswohhf.media.clip import read_clip
from mswohhf.media.normalization import apply_high_pass
from mswohhf.media.vad import amplify_quiet_speech

FLOAT_CODEC = {"codec": "pcm_f32le"}


def generate_tone(frequency, template):
    return np.sin(2 * np.pi * frequency * np.arange(len(template)) / 16_000 + 1, dtype=np.float32)


def generate_noise(template, seed=0):
    return np.random.default_rng(seed).standard_normal(len(template), np.float32)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda samples: [samples / 4 + 0.3, -samples / 4 + 0.3],
        lambda samples: samples / 200 + 0.5,
        lambda samples: samples / 100 + 0.7 * generate_tone(22, samples),
        lambda samples: samples / 100 + 0.7 * generate_tone(60, samples),
        lambda samples: [samples / 30, generate_noise(samples) / 4],
        lambda samples: np.r_[
            generate_noise(samples)[:800].clip(-1, 1), np.zeros(8000), samples / 300
        ],
    ],
    ids=["inverted with offset", "offset", "rumble", "hum", "noisy channel", "transient"],
)
def test_corrupted_audio_gives_reference_transcript(analyzer, speech_waveform, tmp_path, corrupt):
    path = write_clip(tmp_path / "a.wav", corrupt(speech_waveform), **FLOAT_CODEC)

    assert normalize_transcript(analyzer.analyze(path)) == SPEECH_REFERENCE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("channel_count", "speech_channel"), [(3, 2), (6, 3), (8, 7), (10, 9), (16, 11), (32, 20)]
)
def test_speech_in_one_of_many_channels_is_selected(
    speech_waveform, tmp_path, channel_count, speech_channel
):
    channels = np.stack(
        [generate_noise(speech_waveform, seed) / 10 * (seed % 2) for seed in range(channel_count)],
        1,
    )
    channels[:, speech_channel] = speech_waveform / 4
    soundfile.write(tmp_path / "a.wav", channels, 16_000)

    assert np.corrcoef(read_clip(tmp_path / "a.wav").waveform, speech_waveform)[0, 1] > 0.999


def test_speakers_in_separate_channels_are_both_kept(speech_waveform, tmp_path):
    first, second = (
        np.r_[speech_waveform, 0 * speech_waveform],
        np.r_[0 * speech_waveform, speech_waveform],
    )

    mono = read_clip(write_clip(tmp_path / "a.wav", [first, second])).waveform

    assert np.corrcoef(np.abs(mono), np.abs(first + second))[0, 1] > 0.999


@pytest.mark.parametrize(
    "create_first_stream",
    [np.zeros_like, lambda samples: generate_noise(samples) / 5],
    ids=["silent", "noise"],
)
def test_audio_stream_with_speech_is_selected(speech_waveform, tmp_path, create_first_stream):
    options = {
        "first_codecs": ["pcm_s16le"],
        "first_waveforms": [create_first_stream(speech_waveform)],
    }

    clip = read_clip(write_clip(tmp_path / "a.mkv", speech_waveform, **options))

    assert np.corrcoef(clip.waveform, speech_waveform)[0, 1] > 0.999
    assert clip.notes == ()


def test_unused_audio_stream_with_speech_adds_note(speech_waveform, tmp_path):
    clip = read_clip(write_clip(tmp_path / "a.mkv", speech_waveform, first_codecs=["flac"]))

    assert "Several sound tracks" in clip.notes[0]


def test_clean_recording_is_not_modified(speech_waveform):
    assert amplify_quiet_speech(apply_high_pass(speech_waveform)) is speech_waveform


@pytest.mark.parametrize(
    ("attenuation_db", "pause_seconds", "is_quiet_first"),
    [(20, 1, False), (30, 0, True), (40, 1, False), (50, 14, True)],
)
def test_quiet_speaker_is_transcribed_next_to_loud_speaker(
    analyzer, speech_waveform, tmp_path, attenuation_db, pause_seconds, is_quiet_first
):
    quiet_speech = read_clip(CALIBRATION_CLIP_PATH).waveform[:56_000]
    parts = [
        speech_waveform,
        np.zeros(pause_seconds * 16_000),
        quiet_speech * speech_waveform.std() / quiet_speech.std() / 10 ** (attenuation_db / 20),
    ]
    path = write_clip(
        tmp_path / "a.wav", np.concatenate(parts[:: -1 if is_quiet_first else 1]), **FLOAT_CODEC
    )

    hypothesis = normalize_transcript(analyzer.analyze(path))

    assert SPEECH_REFERENCE in hypothesis
    assert "expected the weather to change" in hypothesis
