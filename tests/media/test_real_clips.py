"""Real-world encodings score like the clean clip, and invalid clips give a note or an error."""

import io
import re
import subprocess
import sys

import av
import numpy as np
import pytest
from clips import replace_bytes, write_clip
from PIL import Image

from mswohhf import Revision
from mswohhf.core.errors import InputError
from mswohhf.core.segment import MODALITIES
from mswohhf.media.clip import read_clip
from mswohhf.media.playback import prepare_for_browser

AAC = {"codec": "aac", "sample_rate": 44_100}
MP3 = {"codec": "libmp3lame"}
OPUS = {"codec": "libopus", "sample_rate": 48_000}
LIVE_WEBM = OPUS | {"video_codec": "libvpx", "muxer_options": {"live": "1"}}
BLACK_IMAGE = np.zeros((360, 480, 3), np.uint8)
COVER_ART = {
    "frames": [(0, BLACK_IMAGE)],
    "video_codec": "png",
    "pix_fmt": "rgb24",
    "is_cover_art": True,
}


@pytest.fixture(scope="module")
def clean_analysis(analyzer, video_path):
    return analyzer.analyze(video_path)


@pytest.fixture(scope="module")
def face_images(video_path):
    return list(read_clip(video_path).iter_images(2))


def assert_matches_clean_clip(analyzer, clean_analysis, path, modalities):
    analysis = analyzer.analyze(path)

    expected = analyzer.revise(clean_analysis, Revision(modalities=modalities))
    assert analysis.score == pytest.approx(expected.score, abs=0.5)
    assert "really enjoyed this" in analysis.transcript
    assert analysis.modalities == modalities
    browser_media = prepare_for_browser(path)
    with av.open(io.BytesIO(browser_media.content or path.read_bytes())) as container:
        assert container.duration / av.time_base > 3.5
        assert browser_media.media_type.startswith("video") == read_clip(path).has_video
    return analysis


@pytest.mark.parametrize(
    ("name", "transform", "options"),
    [
        ("8 bit é.wav", None, {"codec": "pcm_u8", "sample_rate": 8_000}),
        ("-float.WAV", None, {"codec": "pcm_f32le", "sample_rate": 96_000}),
        ("cover.mp3", None, MP3 | COVER_ART),
        ("a.m4a", lambda samples: [samples, -samples], AAC),
        ("a.ogg", lambda samples: [0 * samples, samples], OPUS),
        (
            "really an mp3.wav",
            lambda samples: (samples * 20).clip(-1, 1),
            MP3 | {"container_format": "mp3"},
        ),
        ("surround.wav", lambda samples: np.outer([0.1, 0.1, 1, 0, 0, 0], samples), {}),
        ("quiet.wav", lambda samples: samples / 300, {}),
        ("late.wav", lambda samples: np.pad(samples, (40 * 16_000, 0)), {}),
    ],
)
def test_audio_variants_score_like_clean_clip(
    analyzer, clean_analysis, speech_waveform, tmp_path, name, transform, options
):
    path = write_clip(
        tmp_path / name, transform(speech_waveform) if transform else speech_waveform, **options
    )

    assert assert_matches_clean_clip(analyzer, clean_analysis, path, ("text", "audio")).notes == ()


def test_flac_with_invalid_utf8_tags_is_scored(analyzer, clean_analysis, speech_waveform, tmp_path):
    path = write_clip(tmp_path / "a.flac", speech_waveform, codec="flac", tags={"title": "cafQ"})

    assert_matches_clean_clip(
        analyzer, clean_analysis, replace_bytes(path, b"cafQ", b"caf\xe9"), ("text", "audio")
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.MOV", AAC | {"rotation": 90}),
        ("a.avi", MP3 | {"video_codec": "mpeg4"}),
        ("browser.webm", LIVE_WEBM),
        (
            "4k.mp4",
            AAC | {"video_codec": "libx265", "pix_fmt": "yuv420p10le", "size": (2160, 2880)},
        ),
        ("early.mkv", {"start": -1.5, "muxer_options": {"avoid_negative_ts": "disabled"}}),
        ("late.ts", AAC | {"start": 4000}),
        ("repeats.mkv", {"repeat_timestamps": True}),
        ("extra.mkv", {"first_codecs": ["flac"]}),
    ],
)
def test_video_variants_score_like_clean_clip(
    analyzer, corpus, clean_analysis, speech_waveform, face_images, tmp_path, name, options
):
    images = [(time + 0.07 * (index % 3), image) for index, (time, image) in enumerate(face_images)]
    if "rotation" in options:
        images = [(seconds, np.rot90(image, -1)) for seconds, image in images]
    path = write_clip(tmp_path / name, speech_waveform, frames=images, **options)
    if "first_codecs" in options:
        replace_bytes(path, b"A_FLAC", b"A_NONE")

    analysis = assert_matches_clean_clip(analyzer, clean_analysis, path, MODALITIES)

    assert analysis.notes == ()


def test_frames_without_a_face_are_omitted(
    analyzer, corpus, clean_analysis, speech_waveform, face_images, tmp_path
):
    images = [(seconds, BLACK_IMAGE if 1 <= seconds < 3 else face) for seconds, face in face_images]

    path = write_clip(tmp_path / "a.mkv", speech_waveform, frames=images)

    analysis = assert_matches_clean_clip(analyzer, clean_analysis, path, MODALITIES)

    times = analysis.segments[0].source.video.times
    assert times.min() < 1 < 3 <= times.max()
    assert not ((times >= 1) & (times < 3)).any()


def test_tracking_does_not_switch_to_second_face(
    analyzer, corpus, speech_waveform, face_images, tmp_path
):
    def compose_two_faces(seconds, face):
        tracked_face = BLACK_IMAGE if 2 <= seconds < 3 else face
        other_face = np.asarray(
            Image.fromarray(face).resize((400, 300)).convert("L").convert("RGB")
        )
        return np.hstack(
            [
                tracked_face[:, 120:360],
                np.pad(other_face, ((30, 30), (0, 0), (0, 0)), "edge")[:, 80:320],
            ]
        )

    images = [(seconds, compose_two_faces(seconds, face)) for seconds, face in face_images]

    analysis = analyzer.analyze(write_clip(tmp_path / "a.mkv", speech_waveform, frames=images))

    video_features = analysis.segments[0].source.video
    assert "more than one face" in analysis.notes[0]
    assert all(np.ptp(thumbnail[24, 24]) > 20 for thumbnail in video_features.thumbnails), (
        "a thumbnail shows the other face, which is grayscale"
    )
    assert video_features.times.max() > 3


def test_music_is_rejected_as_non_speech(analyzer, tmp_path):
    time = np.arange(8000) / 16_000
    chords = [(262, 330, 392), (220, 262, 330), (175, 220, 262), (196, 247, 294)] * 3
    music = np.concatenate(
        [
            sum(
                np.sin(2 * np.pi * frequency * harmonic * time) / harmonic
                for frequency in chord
                for harmonic in range(1, 7)
            )
            * np.exp(-4 * time)
            for chord in chords
        ]
    )

    with pytest.raises(InputError, match="No speech"):
        analyzer.analyze(write_clip(tmp_path / "a.wav", music / 8))


CORRUPTIBLE_FORMATS = [
    ("a.wav", {}),
    ("a.mp3", MP3),
    ("a.flac", {"codec": "flac"}),
    ("a.ogg", OPUS),
    ("a.m4a", AAC | {"muxer_options": {"movflags": "faststart"}}),
    ("a.mkv", OPUS),
    ("a.avi", MP3),
]


@pytest.mark.parametrize(("name", "options"), CORRUPTIBLE_FORMATS)
def test_truncated_file_note_gives_decoded_duration(tmp_path, speech_waveform, name, options):
    path = write_clip(tmp_path / name, np.tile(speech_waveform, 3), **options)
    assert read_clip(path).notes == ()
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])

    clip = read_clip(path)

    decoded_seconds = float(re.search(r"only ([\d.]+) s", clip.notes[0])[1])
    assert 5 < decoded_seconds < 9
    assert decoded_seconds == pytest.approx(len(clip.waveform) / 16_000, abs=0.1)


@pytest.mark.parametrize(("name", "options"), CORRUPTIBLE_FORMATS[1:-1])
def test_corruption_in_mid_file_adds_note(tmp_path, speech_waveform, name, options):
    path = write_clip(tmp_path / name, np.tile(speech_waveform, 3), **options)
    content, fifth_size = bytearray(path.read_bytes()), path.stat().st_size // 5
    content[2 * fifth_size : 3 * fifth_size] = bytes(fifth_size)
    path.write_bytes(content)

    assert "damaged" in read_clip(path).notes[0]


@pytest.mark.slow
def test_input_over_a_limit_is_rejected_before_torch_is_imported(tmp_path, speech_waveform):
    write_clip(
        tmp_path / "long.webm",
        speech_waveform,
        frames=[(0, BLACK_IMAGE), (1900, BLACK_IMAGE)],
        **LIVE_WEBM,
    )
    write_clip(tmp_path / "huge-frame.mkv", frames=[(0, BLACK_IMAGE)], size=(4400, 8200))
    with (tmp_path / "huge-file.wav").open("wb") as large_file:
        large_file.truncate(501 * 10**6)
    (tmp_path / "text.csv").write_text("text\n" + "so " * 40_000)
    (tmp_path / "rows.csv").write_text("text\n" + "so\n" * 100_001)
    script = "import sys, mswohhf.cli; mswohhf.cli.main(); assert 'torch' not in sys.modules"

    process = subprocess.run(
        [sys.executable, "-c", script, "analyze", *sorted(map(str, tmp_path.iterdir()))],
        capture_output=True,
        text=True,
        check=True,
    )

    limits = ["500 MB", "8K", "30 minutes", "100,000 rows", "100,000 characters"]
    assert all(
        limit in line for limit, line in zip(limits, process.stderr.splitlines(), strict=True)
    )
