"""Runtime configuration: the only module that reads the `MSWOHHF_*` environment variables."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

MEGABYTE = 10**6


@dataclass(frozen=True)
class Limits:
    """Upper bounds on input. Input that exceeds one is rejected before any model runs."""

    max_seconds: int = 30 * 60
    """Duration of one clip."""
    max_channel_seconds: int = 8 * 30 * 60
    """Duration of one clip, multiplied by its channel count."""
    max_bytes: int = 500 * MEGABYTE
    """Size of one clip or lesson set."""
    max_pixels: int = 8192 * 4320
    """Area of one video frame."""
    max_characters: int = 100_000
    """Length of one text."""
    max_table_rows: int = 100_000
    max_table_bytes: int = 50 * MEGABYTE
    max_zip_files: int = 20_000
    max_unpacked_bytes: int = 4_000 * MEGABYTE
    """Total size of a zip's members."""
    max_run_bytes: int = 8_000 * MEGABYTE
    max_run_rows: int = 200_000
    max_transcript_bytes: int = 10 * MEGABYTE


DEFAULT_LIMITS = Limits()
CLASS_LIMITS = replace(
    DEFAULT_LIMITS,
    max_seconds=75,
    max_channel_seconds=16 * 75,
    max_bytes=30 * MEGABYTE,
    max_characters=2_000,
    max_table_rows=1_000,
    max_table_bytes=30 * MEGABYTE,
    max_zip_files=1_000,
    max_unpacked_bytes=60 * MEGABYTE,
    max_run_bytes=30 * MEGABYTE,
    max_run_rows=2_000,
)
"""The limits of `mswohhf app --class`. They are lower because uploads are held in memory."""


@dataclass(frozen=True)
class RuntimeConfig:
    """The settings that determine how models run and which inputs are accepted."""

    device: str | None = None
    """A torch device name. None selects CUDA if it is available, and otherwise the CPU."""
    full_precision: bool = False
    """Whether to run the frozen models in float32 instead of int8 or float16."""
    thread_count: int | None = None
    """CPU threads to divide among the model workers. None uses torch's default."""
    class_mode: bool = False
    """Whether this process serves a class (`mswohhf app --class`)."""
    data_directory: Path | None = None
    """Location of the corpora and downloaded files. None uses the cache directory."""
    app_checkpoint: str = "default"
    speechbrain_model: str | None = None
    """A hub name or directory that replaces the default SpeechBrain model."""
    teacher_key: str | None = field(default=None, repr=False)
    """The key to the class's board. None generates one at startup."""

    @property
    def limits(self) -> Limits:
        return CLASS_LIMITS if self.class_mode else DEFAULT_LIMITS

    @classmethod
    def from_environment(cls, device: str | None = None) -> Self:
        """Read the environment variables that docs/usage.md lists, as they are at this call."""
        data_directory = os.environ.get("MSWOHHF_DATA")
        return cls(
            device=device,
            full_precision=os.environ.get("MSWOHHF_FULL_PRECISION") == "1",
            class_mode=_is_class_mode(),
            data_directory=Path(data_directory).expanduser() if data_directory else None,
            app_checkpoint=os.environ.get("MSWOHHF_CHECKPOINT") or "default",
            speechbrain_model=os.environ.get("MSWOHHF_SPEECHBRAIN") or None,
            teacher_key=os.environ.get("MSWOHHF_TEACHER_KEY") or None,
        )


def get_limits() -> Limits:
    """Return the input limits of this process. It is cheap enough to call for every packet."""
    return CLASS_LIMITS if _is_class_mode() else DEFAULT_LIMITS


def _is_class_mode() -> bool:
    return os.environ.get("MSWOHHF_CLASS") == "1"
