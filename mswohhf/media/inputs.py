"""Expansion of input paths (clips, directories, tables and zips) into items to score."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from mswohhf.core.analysis import Failure
from mswohhf.core.errors import InputError
from mswohhf.media.container import CLIP_EXTENSIONS
from mswohhf.media.items import Item, parse_table_items
from mswohhf.media.tables import check_table_size
from mswohhf.media.upload_bundle import TABLE_SUFFIXES, UploadBundle

_UNSUPPORTED_SPREADSHEET_SUFFIXES = (".xls", ".ods", ".numbers")


def gather(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Item | Failure]:
    """Expand paths into the items that they contain, in order.

    Args:
        paths: Tables and zips are recognized by their suffix, and directories are searched
            recursively for clips. Any other path is taken as a clip, and is not opened yet.

    Yields:
        An `Item` for each clip or table row, and a `Failure` for each invalid row or path.
    """
    for path in map(Path, paths):
        try:
            if path.is_dir():
                yield from _find_clips(path)
            elif path.suffix.lower() in (*TABLE_SUFFIXES, ".zip"):
                yield from read_table_items(path)
            elif path.suffix.lower() in _UNSUPPORTED_SPREADSHEET_SUFFIXES:
                raise InputError(
                    f"The spreadsheet format {path.suffix} is not supported. Save it as .xlsx or "
                    "CSV."
                )
            else:
                yield Item(str(path), path)
        except InputError as error:
            yield Failure(str(path), str(error))


def _find_clips(directory: Path) -> list[Item]:
    """List the clips under `directory` in sorted order, without hidden files and directories."""
    items = [
        Item(str(path), path)
        for path in sorted(directory.rglob("*"))
        if path.suffix[1:].lower() in CLIP_EXTENSIONS
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(directory).parts)
    ]
    if not items:
        raise InputError(
            "The directory contains no audio or video files. Files must have an extension such as "
            ".wav, .mp3 or .mp4."
        )
    return items


def read_table_bytes(path: Path) -> bytes:
    """Read a table file, or raise `InputError` if it is unreadable or over the size limit."""
    try:
        check_table_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"The table cannot be read: {error.strerror}. Check its path and permissions."
        ) from error


def read_table_items(path: Path) -> list[Item | Failure]:
    """Read a table, or a zip of a table and its clips. `file` cells are relative to the table."""
    if path.suffix.lower() == ".zip":
        bundle = UploadBundle()
        bundle.add_zip(path)
        return bundle.build_items()

    def resolve_file(file_name: str) -> Path | None:
        return path.parent / file_name if os.path.isfile(path.parent / file_name) else None

    return parse_table_items(path.name, read_table_bytes(path), resolve_file)


def read_labeled_items(path: Path) -> list[tuple[Item, float]]:
    """Read a table for evaluation or training, and return each item with its label.

    Raises:
        InputError: A row is invalid or has no label. It is not skipped, because the metrics or
            the model would then describe a different dataset.
    """
    labeled_items = []
    for item in read_table_items(path):
        if isinstance(item, Failure):
            raise InputError(item.error)
        if item.label is None:
            raise InputError(f"{item.id} has no label. Give every row a value in a 'label' column.")
        labeled_items.append((item, item.label))
    return labeled_items
