"""Decoding of audio and video, and added noise."""

import numpy as np
import pytest
from clips import write_clip

from mswohhf.core.errors import InputError
from mswohhf.media.clip import read_clip
from mswohhf.media.degradation import Degradation


def compute_peak_correlation(first, second):
    """Return the peak normalized cross-correlation, which ignores codec delay."""
    correlation = np.fft.irfft(np.fft.rfft(first, 2**18) * np.fft.rfft(second, 2**18).conj())
    return np.abs(correlation).max() / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.wav", {"codec": "pcm_s24le", "sample_rate": 96_000}),
        ("a.mp3", {"codec": "libmp3lame", "sample_rate": 44_100}),
        ("a.m4a", {"codec": "aac", "sample_rate": 48_000}),
        ("a.ogg", {"codec": "libopus", "sample_rate": 48_000}),
        ("-é b.MP4", {"codec": "flac", "container_format": "flac"}),
    ],
)
def test_audio_formats_decode_to_same_waveform(tmp_path, speech_waveform, name, options):
    clip = read_clip(write_clip(tmp_path / name, speech_waveform, **options))

    assert compute_peak_correlation(clip.waveform, speech_waveform) > 0.95
    assert (clip.has_video, clip.notes) == (False, ())


@pytest.mark.parametrize("gains", [(1, -1), (0, 1), (0, 0, 1, 0, 0, 0)])
def test_downmix_preserves_speech_for_any_channel_gains(tmp_path, speech_waveform, gains):
    clip = read_clip(write_clip(tmp_path / "a.wav", np.outer(gains, speech_waveform)))

    assert compute_peak_correlation(clip.waveform, speech_waveform) > 0.99


def test_frames_are_sampled_by_timestamp(tmp_path):
    times = [0, 0.01, 0.02, 0.03, 0.25, 0.3, 1.0, 1.1, 1.21]
    images = [(time, np.zeros((48, 64, 3), np.uint8)) for time in times]

    clip = read_clip(write_clip(tmp_path / "a.mkv", frames=images))

    assert [time for time, _ in clip.iter_images(5)] == pytest.approx([0, 0.25, 1.0, 1.21])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("seed", range(3))
def test_skipping_non_reference_frames_does_not_change_sampled_frames(tmp_path, name, seed):
    rng = np.random.default_rng(seed)
    times = rng.choice([0.02, 0.033, 0.033, 0.3], 60).cumsum()
    scene = rng.integers(0, 255, (48, 128, 3), np.uint8)
    images = [(time, scene[:, index : index + 64]) for index, time in enumerate(times)]
    b_frame_options = {"preset": "medium", "x264-params": "bframes=3:b-adapt=0:scenecut=0"}
    clip = read_clip(write_clip(tmp_path / name, frames=images, encoder_options=b_frame_options))

    expected_by_interval = {}
    for time, image in clip.iter_images(1000):
        expected_by_interval.setdefault(int(2 * time + 1e-3), (time, image))

    np.testing.assert_equal(list(clip.iter_images(2)), list(expected_by_interval.values()))


def test_display_rotation_is_applied(tmp_path):
    upright = np.zeros((64, 48, 3), np.uint8)
    upright[:32] = 255
    rotated_images = [(index / 5, np.rot90(upright, -1)) for index in range(3)]

    clip = read_clip(write_clip(tmp_path / "a.mp4", frames=rotated_images, rotation=90))

    assert np.abs(next(clip.iter_images(5))[1].astype(int) - upright).mean() < 5


@pytest.mark.parametrize(
    ("content", "expected_message"), [(b"", "empty"), (b"not a clip " * 99, "not audio or video")]
)
def test_non_media_file_is_rejected(tmp_path, content, expected_message):
    (tmp_path / "a.mp4").write_bytes(content)

    with pytest.raises(InputError, match=expected_message):
        read_clip(tmp_path / "a.mp4")


def test_playlist_with_media_extension_is_rejected(tmp_path, speech_waveform, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "other.wav", speech_waveform)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.wav\n")

    with pytest.raises(InputError, match="not audio or video"):
        read_clip(tmp_path / "a.mp4")


def test_noise_has_requested_snr_and_is_deterministic(video_path):
    clip = read_clip(video_path)

    noisy, repeated = (Degradation(snr_db=10).apply(clip).waveform for _ in range(2))

    amplitude_ratio = clip.waveform.std() / (noisy - clip.waveform).std()
    assert 20 * np.log10(amplitude_ratio) == pytest.approx(10, abs=0.1)
    assert (noisy == repeated).all()
