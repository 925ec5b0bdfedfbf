"""Media decoding. Audio is decoded at once into a `Clip`, and video frames are decoded lazily."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from numpy.typing import ArrayLike, NDArray

from mswohhf.core.errors import InputError
from mswohhf.core.segment import SAMPLE_RATE, FloatArray, Waveform, slice_waveform
from mswohhf.media.container import (
    check_channels,
    check_duration,
    check_frame_size,
    get_start_time,
    get_video_stream,
    open_media,
    probe_media,
)
from mswohhf.media.downmix import downmix_channels
from mswohhf.media.vad import detect_speech_strict

MAX_IMAGE_SIDE = 640
"""The default maximum for the longer side of a rendered video frame, in pixels."""
_MAX_TIMESTAMP_GAP_SECONDS = 0.25
_MAX_AUDIO_STREAMS = 8
_END_TOLERANCE_SECONDS = 1.0
_MIN_SAMPLE_RATE = 4_000
_MAX_SAMPLE_RATE = 768_000
_FALLBACK_FRAME_RATE = 25

RgbImage = NDArray[np.uint8]
"""Shape (height, width, 3)."""
FrameRenderer = Callable[[int], RgbImage]
"""Renders one video frame as a player displays it, given the maximum side length in pixels."""
type _PacketHook = Callable[[av.Packet[Any]], None]
"""Is called with each packet before the packet is decoded."""


@dataclass(frozen=True)
class Clip:
    """Decoded audio, with a reference to the file from which video frames can be decoded."""

    path: Path | None
    duration: float
    waveform: Waveform
    """Mono at `SAMPLE_RATE`. Empty if the file has no audio stream."""
    has_video: bool
    notes: tuple[str, ...] = ()
    """Warnings for the user about parts of the file that were not used."""
    start: float = 0.0
    """The clip's offset in its file or recording, in seconds. All times count from the start of
    that file or recording."""

    def drop_video(self) -> Clip:
        """Return a copy with audio only."""
        return replace(self, path=None, has_video=False)

    def trim(self, start: float, end: float) -> Clip:
        """Return the part from `start` to `end` seconds. An infinite `end` selects the remainder.

        Raises:
            InputError: `start` or `end` is past the end of the clip.
        """
        if start >= self.duration:
            raise self._create_range_error("start", start)
        # The duration in a header and that of the decoded audio can differ by a few frames.
        if self.duration + _END_TOLERANCE_SECONDS < end < math.inf:
            raise self._create_range_error("end", end)
        end = min(end, self.duration)
        waveform = slice_waveform(self.waveform, start, end).copy()
        return replace(self, duration=end - start, waveform=waveform, start=start)

    def _create_range_error(self, parameter: str, time: float) -> InputError:
        return InputError(
            f"The {parameter}, {time:g} s, is past the end of the clip, {self.duration:.1f} s. "
            "Give a time in seconds within the clip."
        )

    def iter_images(self, frame_rate: float) -> Iterator[tuple[float, RgbImage | None]]:
        """Yield the frames of `iter_frames`, rendered at up to `MAX_IMAGE_SIDE` pixels."""
        for time, render in self.iter_frames(frame_rate):
            yield time, render(MAX_IMAGE_SIDE) if render else None

    def iter_frames(self, frame_rate: float) -> Iterator[tuple[float, FrameRenderer | None]]:
        """Decode the video, and yield the first frame in each interval of 1 / `frame_rate` s.

        Frames are selected by timestamp, since a file's frame rate may vary. They are not limited
        to the clip's span: they may begin before `start`, and continue to the end of the file.

        Yields:
            The time in seconds and a renderer, or None in its place for a corrupt frame.
        """
        if self.path is None:
            return
        with open_media(self.path) as container:
            if (stream := get_video_stream(container)) is None:
                return
            # Only these formats have an index that guarantees a seek to an earlier key frame.
            if self.start and container.format.name.startswith(("mov", "matroska")):
                with suppress(av.FFmpegError):
                    container.seek(round((self.start + get_start_time(container)) * av.time_base))
            stream.codec_context.thread_type = "AUTO"
            pixel_aspect_ratio = float(stream.sample_aspect_ratio or 1)
            time, last_interval, reformatter = 0.0, -1, VideoReformatter()

            def get_interval_index(time: float) -> int:
                return int(time * frame_rate + 1e-3)

            skip_hook = _create_frame_skipper(
                stream, lambda timestamp: get_interval_index(timestamp - get_start_time(container))
            )
            for frame in _decode_frames(container, stream, skip_hook):
                if frame is None:
                    yield time, None
                    continue
                check_frame_size(frame.width, frame.height)
                if frame.time is None:
                    time += 1 / float(stream.guessed_rate or _FALLBACK_FRAME_RATE)
                else:
                    time = frame.time - get_start_time(container)
                if (interval := get_interval_index(time)) > last_interval:
                    last_interval = interval
                    render = partial(_render_frame, frame, pixel_aspect_ratio, reformatter)
                    yield time, cache(render)


class _DecodedAudio(NamedTuple):
    waveform: Waveform
    decoded_seconds: float
    """The duration that was decoded, without the silence that fills gaps."""
    is_complete: bool


def read_clip(path: Path) -> Clip:
    """Decode the audio of a media file to mono at `SAMPLE_RATE`.

    Of several audio streams, the first with speech is used, or else the first that is not silent.

    Raises:
        InputError: The file is unreadable, is not media or exceeds a limit.
    """
    info = probe_media(path)
    tracks = [
        _decode_audio(path, index) for index in info.audio_stream_indices[:_MAX_AUDIO_STREAMS]
    ]
    speech_tracks = []
    if len(tracks) > 1:
        speech_tracks = [track for track in tracks if detect_speech_strict(track.waveform)]
    candidates = speech_tracks or [track for track in tracks if track.waveform.any()] or tracks
    if candidates:
        audio = candidates[0]
    else:
        audio = _DecodedAudio(np.zeros(0, np.float32), info.duration, is_complete=True)
    notes = []
    if not audio.is_complete or info.is_truncated:
        notes.append(
            f"The file is damaged or cut short: only {audio.decoded_seconds:.1f} s of it could be "
            "read."
        )
    if len(speech_tracks) > 1:
        notes.append("Several sound tracks have speech. Only the main one was used.")
    return Clip(path, info.duration, audio.waveform, info.has_video, tuple(notes))


def create_clip_from_samples(samples: ArrayLike, sample_rate: int, start: float = 0.0) -> Clip:
    """Convert an array of samples to a mono clip at `SAMPLE_RATE`.

    Args:
        samples: Floats or PCM integers, with one or two axes. Of two, the shorter is the channels.
        sample_rate: The rate of `samples`, in Hz.
        start: The value of `Clip.start`.

    Raises:
        InputError: `samples` or `sample_rate` is invalid, or the audio exceeds a limit.
    """
    array = np.asarray(samples)
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"The audio has dtype {array.dtype} and shape {array.shape}. Pass a non-empty array of "
            "numbers with one or two axes."
        )
    if not _MIN_SAMPLE_RATE <= sample_rate <= _MAX_SAMPLE_RATE:
        raise InputError(
            f"sample_rate is {sample_rate}. It must be from {_MIN_SAMPLE_RATE:,} to "
            f"{_MAX_SAMPLE_RATE:,} Hz."
        )
    channels = np.atleast_2d(array.T if len(array) > array.shape[-1] else array)
    duration = channels.shape[1] / sample_rate
    check_duration(duration)
    check_channels(len(channels), duration)
    channels = np.nan_to_num(channels.astype(np.float32), copy=False, posinf=0, neginf=0)
    full_scale = 2.0 ** (8 * array.itemsize - 1)
    if array.dtype.kind == "u":
        channels -= full_scale
    if array.dtype.kind != "f" and array.itemsize <= 4:
        channels /= full_scale
    channels /= max(1.0, float(channels.max()), -float(channels.min()))
    waveform = downmix_channels(
        np.stack([_resample(channel, int(sample_rate)) for channel in channels])
    )
    return Clip(None, duration, waveform, has_video=False, start=start)


def _resample(channel: FloatArray, sample_rate: int) -> Waveform:
    """Resample one channel from `sample_rate` to `SAMPLE_RATE`. The result is never empty."""
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(channel)[None], "flt", "mono")
    frame.sample_rate = sample_rate
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    blocks = [*resampler.resample(frame), *resampler.resample(None)]
    if not blocks:
        return np.zeros(1, np.float32)
    return np.concatenate([block.to_ndarray()[0] for block in blocks])


def _create_frame_skipper(
    stream: av.VideoStream, get_interval_index: Callable[[float], int]
) -> _PacketHook:
    """Return a hook that makes the decoder skip frames that will not be sampled.

    Only the first frame of each interval is sampled, so a later one is needed only if other frames
    reference it. Only H.264 marks non-reference frames reliably, so other codecs skip nothing.
    """
    earliest_pts: dict[int, int] = {}
    codec_context = stream.codec_context

    def set_skip_mode(packet: av.Packet[Any]) -> None:
        if codec_context.codec.name == "h264" and packet.pts is not None and packet.time_base:
            interval = get_interval_index(float(packet.pts * packet.time_base))
            earliest_pts[interval] = min(packet.pts, earliest_pts.get(interval, packet.pts))
            is_first = earliest_pts[interval] == packet.pts
            codec_context.skip_frame = "DEFAULT" if is_first else "NONREF"

    return set_skip_mode


def _keep_end_padding(packet: av.Packet[Any]) -> None:
    """Clear the packet's count of trailing samples to discard.

    FFmpeg 9 trims the encoder's padding from the end of an MP4's audio, and FFmpeg 8 did not. The
    checkpoints were trained and evaluated on untrimmed audio.
    """
    if packet.has_sidedata("skip_samples"):
        side_data = packet.get_sidedata("skip_samples")
        fields = bytes(side_data)  # Bytes 0-3: samples to skip at the start; 4-7: at the end.
        side_data.update(fields[:4] + bytes(4) + fields[8:])
        packet.set_sidedata(side_data)


def _decode_frames(
    container: InputContainer, stream: av.AudioStream | av.VideoStream, hook: _PacketHook | None
) -> Iterator[Any]:
    """Yield the stream's frames, and None for each corrupt packet and for a demuxing error."""
    try:
        for packet in container.demux(stream):
            if hook:
                hook(packet)
            try:
                yield from packet.decode()
            except av.FFmpegError:
                yield None
    except av.FFmpegError:
        yield None


def _decode_audio(path: Path, stream_index: int) -> _DecodedAudio:
    with open_media(path) as container:
        stream = container.streams[stream_index]
        assert isinstance(stream, av.AudioStream)
        blocks, decoded_seconds, is_complete = _decode_audio_blocks(container, stream)
    if not blocks:
        return _DecodedAudio(np.zeros(0, np.float32), 0.0, is_complete)
    channels = np.concatenate(blocks).T
    blocks.clear()  # Frees a copy of the audio before the downmix allocates another.
    waveform = downmix_channels(np.nan_to_num(channels, copy=False, posinf=0, neginf=0))
    return _DecodedAudio(waveform, decoded_seconds, is_complete)


def _decode_audio_blocks(
    container: InputContainer, stream: av.AudioStream
) -> tuple[list[np.ndarray], float, bool]:
    """Decode an audio stream and resample it to `SAMPLE_RATE`, with all of its channels.

    Returns:
        Blocks of shape (samples, channels); the decoded duration in seconds; and whether the
        stream was free of corrupt packets and gaps.
    """
    blocks: list[np.ndarray] = []
    resampler: av.AudioResampler | None = None
    input_format = layout = None
    position = decoded_seconds = previous_gap = 0.0
    is_complete = True

    def append_resampled(frame: av.AudioFrame | None) -> None:
        """Resample `frame` into `blocks`. None flushes the resampler."""
        if resampler:
            blocks.extend(
                block.to_ndarray().reshape(block.samples, -1) for block in resampler.resample(frame)
            )

    is_mp4 = container.format.name.startswith("mov")
    for frame in _decode_frames(container, stream, _keep_end_padding if is_mp4 else None):
        if frame is None:
            is_complete = False
            continue
        layout = layout or frame.layout  # FFmpeg's own downmix would omit some channels.
        frame_format = (frame.format.name, frame.layout.name, frame.sample_rate)
        if frame_format != input_format:
            # Concatenated files may change format midstream, and a resampler accepts only one.
            append_resampled(None)
            resampler = av.AudioResampler("flt", layout, SAMPLE_RATE)
            input_format = frame_format
        # Gaps are filled with silence, to keep the audio synchronized with the video.
        gap = 0.0 if frame.time is None else frame.time - get_start_time(container) - position
        if gap > (_MAX_TIMESTAMP_GAP_SECONDS if decoded_seconds else 0):
            position += gap
            check_duration(position)
            check_channels(layout.nb_channels, position)
            blocks.append(np.zeros((round(gap * SAMPLE_RATE), layout.nb_channels), np.float32))
            # A gap that accumulated gradually is clock drift, not data loss.
            if decoded_seconds and gap - previous_gap >= _MAX_TIMESTAMP_GAP_SECONDS:
                is_complete = False
            gap = 0.0
        previous_gap = gap
        frame_seconds = frame.samples / frame.sample_rate
        decoded_seconds += frame_seconds
        position += frame_seconds
        check_duration(position)
        check_channels(layout.nb_channels, position)
        frame.pts = None
        append_resampled(frame)
    append_resampled(None)
    return blocks, decoded_seconds, is_complete


def _render_frame(
    frame: av.VideoFrame, pixel_aspect_ratio: float, reformatter: VideoReformatter, max_side: int
) -> RgbImage:
    """Convert a frame to RGB with square pixels and even sides, and apply its display rotation."""
    display_size = (frame.width * pixel_aspect_ratio, frame.height)
    scale = min(1.0, max_side / max(display_size))
    width, height = (max(2, 2 * round(side * scale / 2)) for side in display_size)
    image = reformatter.reformat(frame, width, height, "rgb24").to_ndarray()
    return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)), np.uint8)
