"""Lesson sets: a teacher's clips and sentences with their questions, stored in one file."""

import io
import math
import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from mswohhf.asr.recognizers import RECOGNIZERS
from mswohhf.core.analysis import Failure
from mswohhf.core.config import MEGABYTE, get_limits
from mswohhf.core.errors import InputError
from mswohhf.core.paths import write_atomically
from mswohhf.core.segment import RecognizerName
from mswohhf.media.archives import open_zip
from mswohhf.media.clip import read_clip
from mswohhf.media.container import probe_media
from mswohhf.media.degradation import Degradation
from mswohhf.media.items import Item
from mswohhf.media.playback import encode_excerpt
from mswohhf.serialization.lesson_set import (
    CLIP_MEMBER,
    FORMAT_VERSION,
    MANIFEST_MEMBER,
    EntrySchema,
    ManifestHeader,
    ManifestSchema,
)
from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.teaching.lesson_manifest import request_from_schema, request_to_schema
from mswohhf.teaching.lessons import Chapter, LessonView

MAX_ENTRIES = 100
MAX_QUESTION_CHARACTERS = 300
_MAX_MEDIA_FRACTION = 0.98
"""Of the size limit. The remainder is for the manifest and the zip's headers."""


@dataclass(frozen=True)
class LessonEntry:
    """One clip or sentence of a lesson set, with the question to ask the class about it."""

    request: AnalysisRequest
    question: str = ""


@dataclass(frozen=True)
class LessonSet:
    """A titled sequence of entries. Construction raises `InputError` if it exceeds a limit."""

    title: str = "My lesson"
    entries: tuple[LessonEntry, ...] = ()

    def __post_init__(self) -> None:
        if len(self.entries) > MAX_ENTRIES:
            raise InputError(
                f"A lesson set holds at most {MAX_ENTRIES} clips and sentences. Split it in two."
            )
        max_bytes = get_limits().max_bytes
        media_bytes = sum(len(entry.request.media or b"") for entry in self.entries)
        if media_bytes > _MAX_MEDIA_FRACTION * max_bytes:
            raise InputError(
                f"A lesson set holds at most {max_bytes // MEGABYTE} MB, and these clips total "
                f"{media_bytes // MEGABYTE} MB. Remove or shorten a clip."
            )
        for entry in self.entries:
            _validate_entry(entry)

    def build_chapters(self) -> list[Chapter]:
        """Build one chapter of the classroom lesson for each entry."""
        return [
            Chapter(
                replace(entry.request, title=f"{self.title}, {number}"),
                [(view, entry.question) for view in _select_views(entry.request)],
            )
            for number, entry in enumerate(self.entries, 1)
        ]

    def to_bytes(self) -> bytes:
        """Serialize as a zip, which holds each clip in its original encoding."""
        manifest = ManifestSchema(
            format_version=FORMAT_VERSION,
            title=self.title,
            entries=tuple(
                EntrySchema(take=request_to_schema(entry.request), question=entry.question)
                for entry in self.entries
            ),
        )
        with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
            archive.writestr(MANIFEST_MEMBER, msgspec.json.format(msgspec.json.encode(manifest)))
            for number, entry in enumerate(self.entries, 1):
                if entry.request.media is not None:
                    archive.writestr(CLIP_MEMBER.format(number=number), entry.request.media)
        return output.getvalue()

    @classmethod
    def from_bytes(cls, raw: bytes, name: str) -> LessonSet:
        """Deserialize the result of `to_bytes`.

        Args:
            raw: The zip file's content.
            name: Identifies the file in error messages.

        Raises:
            InputError: `raw` is corrupt, exceeds a limit, or has a newer format.
        """
        try:
            with open_zip(io.BytesIO(raw)) as archive:
                manifest = _read_manifest(archive)
                entries = []
                for number, entry in enumerate(manifest.entries, 1):
                    has_clip = entry.take.media is not None
                    media = archive.read(CLIP_MEMBER.format(number=number)) if has_clip else None
                    entries.append(
                        LessonEntry(request_from_schema(entry.take, media), entry.question)
                    )
                return cls(manifest.title, tuple(entries))
        except InputError as error:
            raise InputError(f"{name} cannot be opened as a lesson set. {error}") from error
        except (KeyError, msgspec.DecodeError) as error:
            raise InputError(
                f"{name} is not a lesson set, or is damaged ({error}). "
                "Choose a .lesson file, or save the set again."
            ) from error

    @classmethod
    def load(cls, file: str | os.PathLike[str]) -> LessonSet:
        """Read a lesson set from `file`."""
        try:
            with (file := Path(file).expanduser()).open("rb") as stream:
                return cls.from_bytes(stream.read(get_limits().max_bytes), str(file))
        except OSError as error:
            raise InputError(f"{file} cannot be read: {error.strerror}.") from error

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write to `file` atomically. An existing file is replaced only if it is a lesson set."""
        if (file := Path(file).expanduser()).exists():
            try:
                self.load(file)
            except InputError as error:
                raise InputError(
                    f"{file} already exists, and is not a lesson set. Choose another name."
                ) from error
        with write_atomically(file) as temporary_path:
            temporary_path.write_bytes(self.to_bytes())

    @classmethod
    def from_rows(
        cls, title: str, rows: Sequence[Item | Failure], asr: RecognizerName
    ) -> LessonSet:
        """Build a lesson set from the rows of a table, with its `reference` and `question`."""
        return cls(title, tuple(_build_entry(row, asr) for row in rows[: MAX_ENTRIES + 1]))


def _select_views(request: AnalysisRequest) -> Sequence[LessonView]:
    if request.media is None or request.text is not None:
        return "heard", "repaired", "score"
    reference_views: list[LessonView] = ["said"] if request.reference else []
    return "heard", "guess", *reference_views, "repaired", "ladder", "score"


def _read_manifest(archive: zipfile.ZipFile) -> ManifestSchema:
    limits = get_limits()
    if sum(member.file_size for member in archive.infolist()) > limits.max_bytes:
        raise InputError(f"It unpacks to more than {limits.max_bytes // MEGABYTE} MB, the limit.")
    with archive.open(MANIFEST_MEMBER) as file:
        content = file.read(limits.max_transcript_bytes)
    version = msgspec.json.decode(content, type=ManifestHeader).format_version
    if version > FORMAT_VERSION:
        raise InputError(f"It has format {version}, which needs a newer mswohhf. Upgrade mswohhf.")
    return msgspec.json.decode(content, type=ManifestSchema)


def _build_entry(row: Item | Failure, asr: RecognizerName) -> LessonEntry:
    if isinstance(row, Failure):
        raise InputError(row.error)
    media = None
    if row.file:
        probe_media(row.file)
        media = (
            encode_excerpt(read_clip(row.file).trim(*row.span))
            if row.span
            else row.file.read_bytes()
        )
    questions = (cell for name, cell in row.columns.items() if name.lower() == "question")
    request = AnalysisRequest(Path(row.id).name, media, row.text, asr, reference=row.reference)
    return LessonEntry(request, next(questions, ""))


def _validate_entry(entry: LessonEntry) -> None:
    """Reject an entry that selects a download or unbounded work. A set is untrusted input."""
    request = entry.request
    if request.asr not in RECOGNIZERS:
        raise InputError(
            f"A lesson set takes only the built-in recognizers ({', '.join(RECOGNIZERS)}), "
            f"not '{request.asr}'."
        )
    if request.media is None and not request.text:
        raise InputError(f"{request.name} has neither a clip nor text. Give it one of them.")
    if len(entry.question) > MAX_QUESTION_CHARACTERS:
        raise InputError(
            f"The question for {request.name} has {len(entry.question):,} characters. "
            f"Shorten it to at most {MAX_QUESTION_CHARACTERS}."
        )
    if (length := len(request.reference or "")) > (max_characters := get_limits().max_characters):
        raise InputError(
            f"The reference text for {request.name} has {length:,} characters. "
            f"Shorten it to at most {max_characters:,}."
        )
    _validate_degradation(request.degradation, request.name)


def _validate_degradation(degradation: Degradation, entry_name: str) -> None:
    for key, value, minimum, maximum in (
        ("snr_db", degradation.snr_db, -60, 120),
        ("babble_db", degradation.babble_db, -60, 120),
        ("reverb_seconds", degradation.reverb_seconds, 0, 10),
        ("reverb_share", degradation.reverb_share, 0, 100),
        ("opus_kbps", degradation.opus_kbps, 6, 256),
        ("muffle_hz", degradation.muffle_hz, 50, 7_900),
    ):
        if value is not None and not minimum <= value <= maximum:
            raise InputError(
                f"The degradation of {entry_name} is out of range: {key} is {value:g}, "
                f"and must be from {minimum} to {maximum}."
            )
    if not all(map(math.isfinite, degradation.dropout or ())):
        raise InputError(
            f"The degradation of {entry_name} is out of range: dropout is {degradation.dropout}, "
            "and must be two finite times."
        )
