"""Generation of media files and of synthetic CTC output for tests."""

import shutil
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest

from mswohhf.asr.ctc import BLANK_ID, CTC_FRAME_SECONDS, tokenize_text
from mswohhf.core.segment import UtteranceAudio

_SAMPLE_RATE = 16_000
_VIDEO_TIME_BASE = Fraction(1, 1000)
_LAYOUTS_BY_CHANNEL_COUNT = {1: "mono", 2: "stereo", 6: "5.1"}
_FAST_ENCODER_OPTIONS = {
    "preset": "ultrafast",
    "x265-params": "log-level=none",
    "deadline": "realtime",
}


def write_clip(
    path,
    waveform=None,
    *,
    codec="pcm_s16le",
    sample_rate=_SAMPLE_RATE,
    frames=(),
    start=0,
    container_format=None,
    muxer_options=None,
    tags=None,
    first_codecs=(),
    first_waveforms=None,
    **video_options,
):
    """Encode a media file, and return `path`.

    Args:
        path: Its suffix selects the container, unless `container_format` is given.
        waveform: 16 kHz samples, of shape (sample,) or (channel, sample). None writes no audio.
        codec: The codec of `waveform`'s stream.
        sample_rate: The rate to which the audio is resampled.
        frames: Video frames, as (time in seconds, RGB array) pairs.
        start: The first timestamp of all streams, in seconds.
        container_format: An FFmpeg format name.
        muxer_options: FFmpeg's options for the container.
        tags: The container's metadata.
        first_codecs: The codecs of additional audio streams, which precede that of `waveform`.
        first_waveforms: The content of those streams. It defaults to `waveform`.
        **video_options: See `_encode_video`.
    """
    with av.open(str(path), "w", container_format, muxer_options or {}) as container:
        container.metadata.update(tags or {})
        audio_streams = []
        if waveform is not None:
            layout = _LAYOUTS_BY_CHANNEL_COUNT[len(np.atleast_2d(waveform))]
            audio_streams = [
                container.add_stream(codec_name, sample_rate, layout=layout)
                for codec_name in (*first_codecs, codec)
            ]
        packets = _encode_video(container, frames, start, **video_options) if frames else []
        container.start_encoding()
        waveforms = [*(first_waveforms or [waveform] * len(first_codecs)), waveform]
        for stream, stream_waveform in zip(audio_streams, waveforms, strict=False):
            packets += _encode_audio(stream, stream_waveform, layout, sample_rate, start)
        container.mux(
            sorted(packets, key=lambda packet: (packet.dts or 0) * (packet.time_base or 0))
        )
    return path


def _encode_audio(stream, waveform, layout, sample_rate, start):
    samples = np.ascontiguousarray(np.atleast_2d(waveform), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
    frame.sample_rate, frame.time_base = _SAMPLE_RATE, Fraction(1, _SAMPLE_RATE)
    frame.pts = round(_SAMPLE_RATE * start)
    encoder = stream.codec_context
    resampler = av.AudioResampler(encoder.format, layout, sample_rate, encoder.frame_size or 1024)
    # None flushes the resampler, and then the encoder.
    blocks = (*resampler.resample(frame), *resampler.resample(None), None)
    return [packet for block in blocks for packet in stream.encode(block)]


def _encode_video(
    container,
    frames,
    start,
    *,
    video_codec="libx264",
    encoder_options=None,
    size=None,
    pix_fmt="yuv420p",
    sample_aspect_ratio=None,
    rotation=None,
    is_cover_art=False,
    repeat_timestamps=False,
):
    """Add a video stream to `container`, and return its packets.

    `size` is (height, width), and defaults to that of the first frame. `rotation` is the display
    rotation in degrees. With `repeat_timestamps`, each pair of packets shares one timestamp.
    """
    options = _FAST_ENCODER_OPTIONS | (encoder_options or {})
    stream = container.add_stream(video_codec, 30, options=options)
    encoder = stream.codec_context
    encoder.height, encoder.width = size or frames[0][1].shape[:2]
    encoder.pix_fmt, encoder.time_base = pix_fmt, _VIDEO_TIME_BASE
    if sample_aspect_ratio is not None:
        encoder.sample_aspect_ratio = sample_aspect_ratio
    if rotation is not None:
        stream.set_display_rotation(rotation)
    if is_cover_art:
        stream.disposition = av.stream.Disposition.attached_pic
    packets = []
    for seconds, image in frames:
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
        frame.pts, frame.time_base = round(1000 * (seconds + start)), _VIDEO_TIME_BASE
        packets += stream.encode(frame)
    packets += stream.encode()
    if repeat_timestamps:
        for first, second in zip(packets[::2], packets[1::2], strict=False):
            second.pts, second.dts = first.pts, first.dts
    return packets


def synthesize_speech(path, text, voice):
    """Write `text` as a WAV file in an eSpeak voice, and return `path`. Skip without eSpeak."""
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng on the PATH")
    subprocess.run(["espeak-ng", "-v", voice, "-s", "160", "-w", path, text], check=True)
    return path


def replace_bytes(path, old_bytes, new_bytes):
    """Replace each occurrence of `old_bytes` in a file, and return `path`."""
    content = path.read_bytes()
    assert old_bytes in content
    path.write_bytes(content.replace(old_bytes, new_bytes))
    return path


def create_utterance_audio(text, start=0.0):
    """Create a silent utterance whose CTC log-probabilities spell `text` with near certainty.

    Each token has one frame, followed by one blank frame. The word "_" adds a blank frame.
    """
    token_ids = []
    for word in text.split():
        if word == "_":
            token_ids.append(BLANK_ID)
        else:
            for token_id in tokenize_text(word):
                token_ids += token_id, BLANK_ID
    log_probs = np.full((len(token_ids), BLANK_ID + 1), -14.0, np.float32)
    log_probs[range(len(token_ids)), token_ids] = -0.01
    duration = CTC_FRAME_SECONDS * len(token_ids)
    waveform = np.zeros(round(_SAMPLE_RATE * duration), np.float32)
    return UtteranceAudio(start, start + duration, waveform, log_probs, start)
