"""Encoding of audio and video in formats that every browser plays."""

import io
import wave
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np

from mswohhf.core.segment import SAMPLE_RATE, Waveform
from mswohhf.media.clip import Clip, RgbImage, read_clip
from mswohhf.media.container import get_audio_streams, get_video_stream, open_media

_FRAME_RATE = 12
_TIME_BASE = Fraction(1, 1000)
# For FFmpeg's name of a container: the MIME subtype, and the codecs that browsers play in it.
_BROWSER_FORMATS = {
    "wav": ("wav", {"pcm_s16le"}),
    "mp3": ("mpeg", {"mp3"}),
    "flac": ("flac", {"flac"}),
    "mov": ("mp4", {"aac", "h264"}),
    "matroska": ("webm", {"opus", "vorbis", "vp8", "vp9"}),
}


@dataclass(frozen=True)
class BrowserMedia:
    """A MIME type, and the content to serve with it."""

    media_type: str
    content: bytes | None
    """The transcoded file, or None if browsers play the original."""


def prepare_for_browser(path: Path) -> BrowserMedia:
    """Transcode a media file to WAV or WebM, unless browsers play it as it is."""
    with open_media(path) as container:
        audio, video = next(iter(get_audio_streams(container)), None), get_video_stream(container)
        format_name = container.format.name.partition(",")[0]
        subtype, supported_codecs = _BROWSER_FORMATS.get(format_name, ("", set()))
        codecs = {stream.codec_context.codec.canonical_name for stream in (audio, video) if stream}
        if (
            codecs <= supported_codecs
            and len(container.streams.audio) <= 1
            and (not audio or audio.codec_context.channels <= 2)
            and (not video or video.codec_context.pix_fmt in ("yuv420p", "yuvj420p"))
            # Without a duration, a browser cannot seek to an utterance.
            and container.duration
        ):
            return BrowserMedia(f"{'video' if video else 'audio'}/{subtype}", None)
    clip = read_clip(path)
    if not clip.has_video:
        return BrowserMedia("audio/wav", encode_wav(clip.waveform))
    return BrowserMedia("video/webm", encode_webm(clip.waveform, clip.iter_images(_FRAME_RATE)))


def encode_excerpt(clip: Clip) -> bytes:
    """Encode a result of `Clip.trim` as a file that starts at time 0: WebM, or WAV if no video."""
    if not clip.has_video:
        return encode_wav(clip.waveform)
    return encode_webm(clip.waveform, _iter_excerpt_images(clip))


def _iter_excerpt_images(clip: Clip) -> Iterator[tuple[float, RgbImage | None]]:
    for time, image in clip.iter_images(_FRAME_RATE):
        if time > clip.start + clip.duration:
            return
        if time >= clip.start:
            yield time - clip.start, image


def encode_wav(waveform: Waveform) -> bytes:
    """Encode `waveform` as a 16-bit WAV file."""
    return encode_pcm_as_wav((waveform.clip(-1, 1) * 32767).astype(np.int16).tobytes(), SAMPLE_RATE)


def encode_pcm_as_wav(pcm: bytes, sample_rate: int) -> bytes:
    """Add a WAV header to 16-bit mono PCM."""
    output = io.BytesIO()
    with wave.open(output, "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(sample_rate)
        file.writeframes(pcm)
    return output.getvalue()


def encode_webm(waveform: Waveform, images: Iterable[tuple[float, RgbImage | None]]) -> bytes:
    """Encode a WebM file with VP8 video and Opus audio.

    Args:
        waveform: If it is empty, the file has no audio stream.
        images: Times in seconds, with their images. An image that is None is skipped. If none
            remains, the video is one black frame.
    """
    valid_images = ((time, image) for time, image in images if image is not None)
    first_time, first_image = next(valid_images, (0.0, np.zeros((180, 320, 3), np.uint8)))
    output = io.BytesIO()
    # All audio is written first, so the muxer must buffer it without limit to interleave the video.
    with av.open(output, "w", "webm", options={"max_interleave_delta": "0"}) as container:
        stream = container.add_stream("libvpx", options={"deadline": "realtime", "cpu-used": "12"})
        encoder = stream.codec_context
        encoder.height, encoder.width, _ = first_image.shape
        encoder.bit_rate, encoder.time_base = 400_000, _TIME_BASE
        if len(waveform):
            container.mux(encode_opus_stream(container, waveform))
        for time, image in chain([(first_time, first_image)], valid_images):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = round(time / _TIME_BASE), _TIME_BASE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return output.getvalue()


def encode_opus_stream(container: Any, waveform: Waveform, **codec_options: int) -> list[Any]:
    """Add an Opus stream to an output container, and return the packets for the caller to mux."""
    stream = container.add_stream("libopus", SAMPLE_RATE, layout="mono", **codec_options)
    frame = av.AudioFrame.from_ndarray(waveform[None].clip(-1, 1), "flt", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    return [*stream.encode(frame), *stream.encode()]
