"""The files of one zip or upload: clips, and at most one table that refers to them."""

import io
import posixpath
import shutil
import tempfile
import unicodedata
import weakref
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO

from mswohhf.core.analysis import Failure
from mswohhf.core.config import MEGABYTE, get_limits
from mswohhf.core.errors import InputError
from mswohhf.core.paths import compute_sha256
from mswohhf.media.archives import decode_member_name, open_zip
from mswohhf.media.container import CLIP_EXTENSIONS
from mswohhf.media.items import Item, convert_row_to_item, get_row_file_name, parse_input_table
from mswohhf.media.tables import check_table_size

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".txt")
_HIDDEN_PREFIXES = (".", "__MACOSX", "~$")


class UploadBundle:
    """A set of uploaded or extracted files, which can be converted to items.

    The files are copied to a private temporary directory under generated names, which prevents
    path traversal. The directory is deleted when the bundle and its items are garbage collected.
    """

    def __init__(self) -> None:
        self._directory = Path(tempfile.mkdtemp(prefix="mswohhf-"))
        weakref.finalize(self, shutil.rmtree, self._directory, ignore_errors=True)
        self._paths_by_name: dict[PurePosixPath, Path] = {}
        self._total_bytes = 0

    def add_file(self, name: str, content: bytes) -> None:
        """Add an uploaded file. If it is a zip, add its members instead.

        Raises:
            InputError: A limit is exceeded, or a different clip has the same name.
        """
        if name.lower().endswith(".zip"):
            self.add_zip(io.BytesIO(content))
        else:
            self._store_file(_normalize_name(name), io.BytesIO(content), len(content))

    def add_zip(self, source: Path | IO[bytes]) -> None:
        """Add the tables and clips of a zip, and skip its hidden files and other files."""
        with open_zip(source) as archive:
            for member in archive.infolist():
                name = _normalize_name(decode_member_name(member))
                is_hidden = any(
                    part.startswith(_HIDDEN_PREFIXES) for part in name.parts if part != ".."
                )
                is_supported = _is_table(name) or name.suffix[1:].lower() in CLIP_EXTENSIONS
                if is_supported and not is_hidden and not member.is_dir():
                    with archive.open(member) as stream:
                        self._store_file(name, stream, member.file_size)

    def find_table(self) -> tuple[str, bytes] | None:
        """Return the name and content of the bundle's table, or None if it has none.

        A .txt file may be a README. It counts only if there is no other table, and if it either
        parses as a table or is the only file.

        Raises:
            InputError: There is more than one table, or the table is over the size limit.
        """
        candidates = [name for name in self._paths_by_name if _is_table(name)]
        tables = [name for name in candidates if name.suffix.lower() != ".txt"] or [
            name
            for name in candidates
            if len(self._paths_by_name) == 1 or self._is_valid_table(name)
        ]
        if len(tables) > 1:
            raise InputError(
                f"There are several tables ({tables[0]}, {tables[1]}). Give one at a time."
            )
        return (str(tables[0]), self._read_table_file(tables[0])) if tables else None

    def build_items(self) -> list[Item | Failure]:
        """Return an item for each row of the table, or if there is none, for each clip.

        Raises:
            InputError: The bundle is empty, or its table cannot be parsed.
        """
        clips = {name: path for name, path in self._paths_by_name.items() if not _is_table(name)}
        if not (table := self.find_table()):
            if not clips:
                raise InputError("There is no table, and no audio or video file. Add at least one.")
            return [
                Item(str(name), clips[name], file_name=str(name), file_owner=self)
                for name in sorted(clips)
            ]
        table_name, content = table
        table_path, rows = PurePosixPath(table_name), parse_input_table(content)
        matches, ambiguities = _match_clips(
            {_normalize_name(get_row_file_name(row)) for row in rows}, table_path.parent, clips
        )

        def resolve_file(file_name: str) -> Path | None:
            name = _normalize_name(file_name)
            if name in ambiguities:
                raise InputError(f"the file name {file_name} is ambiguous: {ambiguities[name]}")
            return clips[matches[name]] if name in matches else None

        items = (convert_row_to_item(table_path.name, row, resolve_file) for row in rows)
        return [
            replace(item, file_owner=self) if isinstance(item, Item) else item for item in items
        ]

    def _store_file(self, name: PurePosixPath, stream: IO[bytes], size: int) -> None:
        max_bytes = get_limits().max_unpacked_bytes
        if self._total_bytes + size > max_bytes:
            raise InputError(
                f"With {name}, the files exceed the limit of {max_bytes // MEGABYTE:,} MB in "
                "total. Split them into several batches."
            )
        self._total_bytes += size
        with tempfile.NamedTemporaryFile(dir=self._directory, delete=False) as file:
            shutil.copyfileobj(stream, file)
        path, previous_path = Path(file.name), self._paths_by_name.get(name)
        # A table with the same name is an edited version. Two clips with one name are ambiguous.
        if (
            previous_path
            and not _is_table(name)
            and compute_sha256(previous_path) != compute_sha256(path)
        ):
            raise InputError(
                f"Two different files are named {name}. Rename one, or zip their directories."
            )
        self._paths_by_name[name] = path

    def _read_table_file(self, name: PurePosixPath) -> bytes:
        check_table_size(self._paths_by_name[name].stat().st_size)
        return self._paths_by_name[name].read_bytes()

    def _is_valid_table(self, name: PurePosixPath) -> bool:
        try:
            return bool(parse_input_table(self._read_table_file(name)))
        except InputError:
            return False


def _match_clips(
    references: set[PurePosixPath], table_directory: PurePosixPath, clips: Collection[PurePosixPath]
) -> tuple[dict[PurePosixPath, PurePosixPath], dict[PurePosixPath, str]]:
    """Match the file names in a table to the names of the bundle's clips.

    A browser uploads files without their directories. So a reference with no exact match also
    matches a clip if either path is a suffix of the other.

    Returns:
        The clip for each reference that has exactly one, and an explanation for each reference
        that is ambiguous.
    """
    clips_by_basename = defaultdict(list)
    for clip in clips:
        clips_by_basename[clip.name.casefold()].append(clip)
    matches = {
        reference: clip
        for reference in references
        if (clip := _normalize_name(str(table_directory / reference))) in clips
    }
    suffix_matches = {
        reference: [
            clip
            for clip in clips_by_basename[reference.name.casefold()]
            if _is_suffix_match(reference, clip)
        ]
        for reference in references - matches.keys()
    }
    references_by_clip = defaultdict(set)
    for reference, clip in matches.items():
        references_by_clip[clip].add(reference)
    for reference, candidates in suffix_matches.items():
        for clip in candidates:
            references_by_clip[clip].add(reference)
    ambiguities = {}
    for reference, candidates in suffix_matches.items():
        if len(candidates) > 1:
            ambiguities[reference] = (
                f"it matches both {candidates[0]} and {candidates[1]}. Give its full path"
            )
        elif candidates and (conflicts := references_by_clip[candidates[0]] - {reference}):
            ambiguities[reference] = (
                f"{candidates[0]} also matches {min(conflicts)}. Zip the table with its directories"
            )
        elif candidates:
            matches[reference] = candidates[0]
    return matches, ambiguities


def _is_suffix_match(first: PurePosixPath, second: PurePosixPath) -> bool:
    """Return whether the longer path ends with the components of the shorter, ignoring case."""
    pairs = zip(reversed(first.parts), reversed(second.parts), strict=False)
    return all(first_part.casefold() == second_part.casefold() for first_part, second_part in pairs)


def _normalize_name(name: str) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(unicodedata.normalize("NFC", name)))


def _is_table(name: PurePosixPath) -> bool:
    return name.suffix.lower() in TABLE_SUFFIXES
