"""Opening untrusted media files, and probing their duration and integrity without decoding."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition

from mswohhf.core.config import MEGABYTE, get_limits
from mswohhf.core.errors import InputError

CLIP_EXTENSIONS = (
    *("wav", "mp3", "m4a", "aac", "flac", "ogg", "oga", "opus", "aif", "aiff", "wma"),
    *("mp4", "m4v", "mov", "mkv", "webm", "avi", "wmv", "mpg", "mpeg", "3gp"),
)
"""The extensions of clips in a directory or zip. A file that is given directly may have any."""

# Playlist formats are excluded: they make FFmpeg open any path or URL that they list.
_ALLOWED_FORMATS = "wav,w64,aiff,caf,mp3,aac,flac,ogg,amr,asf,mov,matroska,avi,flv,mpeg,mpegts"
_DURATION_TOLERANCE_SECONDS = 0.5
_OGG_MAX_PAGE_BYTES = 65_307
_OGG_END_OF_STREAM_FLAG = 4
_ID3_HEADER_BYTES = 10
_XING_FRAME_AND_BYTE_COUNT_FLAGS = 3


@dataclass(frozen=True)
class MediaInfo:
    """The result of `probe_media`."""

    duration: float
    """The duration according to the packets' timestamps, in seconds."""
    is_truncated: bool
    audio_stream_indices: list[int]
    """In the order of `get_audio_streams`."""
    has_video: bool


@contextmanager
def open_media(path: Path) -> Iterator[InputContainer]:
    """Open a media file. Its format is detected from its content.

    Raises:
        InputError: The file is empty, too large, unreadable or not in an allowed format. FFmpeg
            and OS errors inside the block are converted too.
    """
    try:
        size, max_bytes = path.stat().st_size, get_limits().max_bytes
        if size == 0:
            raise InputError("The file is empty (0 bytes). Record or copy it again.")
        if size > max_bytes:
            raise InputError(
                f"The file is {size / MEGABYTE:,.1f} MB, over the limit of "
                f"{max_bytes // MEGABYTE} MB. Shorten or compress it."
            )
        options = {"format_whitelist": _ALLOWED_FORMATS}
        # With a file object, FFmpeg cannot interpret the name as a protocol such as "concat:".
        with path.open("rb") as file, av.open(file, "r", container_options=options) as container:
            yield container
    except av.FFmpegError as error:
        raise InputError(
            "The file is not audio or video, or is too damaged to read. Use a format such as WAV, "
            "MP3 or MP4."
        ) from error
    except OSError as error:
        raise InputError(
            f"The file cannot be read: {error.strerror}. Check its path and permissions."
        ) from error


def get_audio_streams(container: InputContainer) -> list[av.AudioStream]:
    """Return the decodable audio streams. The default stream, which a player selects, is first."""
    decodable = [stream for stream in container.streams.audio if stream.codec_context is not None]
    return sorted(decodable, key=lambda stream: Disposition.default not in stream.disposition)


def get_video_stream(container: InputContainer) -> av.VideoStream | None:
    """Return the first decodable video stream that is not cover art, if there is one."""
    for stream in container.streams.video:
        if stream.codec_context is not None and Disposition.attached_pic not in stream.disposition:
            return stream
    return None


def get_start_time(container: InputContainer) -> float:
    """Return the timestamp that a player displays as 0:00, in seconds."""
    return (container.start_time or 0) / av.time_base


def probe_media(path: Path) -> MediaInfo:
    """Demux a media file to measure it, so that limits apply even if its header has no duration.

    Raises:
        InputError: The file cannot be opened, has no decodable stream or exceeds a limit.
    """
    with open_media(path) as container:
        declared_duration = (container.duration or 0) / av.time_base
        check_duration(declared_duration)
        audio_streams, video_stream = get_audio_streams(container), get_video_stream(container)
        if not audio_streams and not video_stream:
            raise InputError(
                "The file has no audio or video stream that can be decoded. Convert it to a "
                "format such as WAV, MP3 or MP4."
            )
        if video_stream:
            check_frame_size(video_stream.codec_context.width, video_stream.codec_context.height)
        streams = tuple(stream for stream in (*audio_streams, video_stream) if stream)
        end_time, is_truncated = 0.0, _has_missing_end(path, container.format.name)
        try:
            for packet in container.demux(streams):
                timestamp = packet.dts if packet.pts is None else packet.pts
                if timestamp is not None and packet.time_base:
                    packet_end = (timestamp + (packet.duration or 0)) * float(packet.time_base)
                    end_time = max(end_time, packet_end)
                    check_duration(end_time - get_start_time(container))
        except av.FFmpegError:
            is_truncated = True
        duration = end_time - get_start_time(container)
        # Formats differ on whether the duration counts from zero or from the first timestamp.
        is_truncated |= max(end_time, duration) < 0.98 * declared_duration - 0.3
        for stream in audio_streams:
            check_channels(stream.codec_context.channels, duration)
        audio_indices = [stream.index for stream in audio_streams]
        return MediaInfo(duration, is_truncated, audio_indices, has_video=video_stream is not None)


def check_duration(duration: float) -> None:
    """Raise `InputError` if `duration`, in seconds, exceeds the limit."""
    max_seconds = get_limits().max_seconds
    if duration > max_seconds + _DURATION_TOLERANCE_SECONDS:
        limit = f"{max_seconds // 60} minutes" if max_seconds > 120 else f"{max_seconds} seconds"
        raise InputError(f"The clip is longer than {limit}, the limit. Split it into parts.")


def check_channels(channel_count: int, duration: float) -> None:
    """Raise `InputError` if `channel_count` times `duration`, in seconds, exceeds the limit."""
    max_channel_seconds = get_limits().max_channel_seconds
    if channel_count * (duration - _DURATION_TOLERANCE_SECONDS) > max_channel_seconds:
        raise InputError(
            f"The clip is longer than the limit of {max_channel_seconds // channel_count} seconds "
            f"for {channel_count} audio channels. Shorten it, or mix it to fewer channels."
        )


def check_frame_size(width: int, height: int) -> None:
    """Raise `InputError` if a frame of `width` by `height` pixels exceeds the limit."""
    if width * height > get_limits().max_pixels:
        raise InputError(
            f"The video's frames are {width} x {height} pixels, over the limit of 8K. "
            "Reduce its resolution."
        )


def _has_missing_end(path: Path, format_name: str) -> bool:
    """Detect truncation of WAV, AVI, Ogg and MP3 files from their headers.

    For these formats, FFmpeg computes the duration from the data present, which hides the loss.
    """
    size = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(_ID3_HEADER_BYTES)
        if header.startswith(b"RIFF"):
            # A writer that cannot seek leaves a placeholder near the maximum size in the header.
            return size + 64 < int.from_bytes(header[4:8], "little") < 0x7FFF_0000
        if format_name == "ogg":
            file.seek(max(0, size - _OGG_MAX_PAGE_BYTES))
            _, _, last_page = file.read().rpartition(b"OggS\0")
            return not last_page or not last_page[0] & _OGG_END_OF_STREAM_FLAG
        if format_name == "mp3":
            return size < 0.98 * _read_mp3_declared_size(file, header)
    return False


def _read_mp3_declared_size(file: BinaryIO, header: bytes) -> int:
    """Return the byte count in the first frame's Xing or Info header, or 0 if there is none."""
    first_frame_offset = 0
    if header.startswith(b"ID3"):
        # The tag's size is a synchsafe integer, with seven bits in each byte.
        tag_size = sum(byte << 7 * index for index, byte in enumerate(reversed(header[6:])))
        first_frame_offset = _ID3_HEADER_BYTES + tag_size
    file.seek(first_frame_offset)
    # The marker is followed by three 32-bit fields: flags, frame count and byte count.
    _, _, fields = file.read(64).replace(b"Info", b"Xing").partition(b"Xing")
    flags = fields[3] if len(fields) > 3 else 0
    has_counts = flags & _XING_FRAME_AND_BYTE_COUNT_FLAGS == _XING_FRAME_AND_BYTE_COUNT_FLAGS
    return int.from_bytes(fields[8:12]) if has_counts else 0
