"""Reading untrusted zip archives."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from mswohhf.core.config import MEGABYTE, get_limits
from mswohhf.core.errors import InputError

_ENCRYPTED_FLAG = 0x1
_UTF8_NAME_FLAG = 0x800


@contextmanager
def open_zip(source: Path | IO[bytes]) -> Iterator[zipfile.ZipFile]:
    """Open a zip archive, and check it against the limits before anything is extracted.

    The declared sizes can be trusted: zipfile truncates a member that exceeds its declared size,
    and the member then fails its checksum.

    Raises:
        InputError: The archive is over a limit, encrypted, corrupt or unreadable. Errors from
            reading it inside the block are converted too.
    """
    try:
        with zipfile.ZipFile(source) as archive:
            _validate_members(archive.infolist())
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(
            f"The zip is damaged, or uses an unsupported compression method ({error}). "
            "Create it again."
        ) from error
    except OSError as error:
        raise InputError(
            f"The zip cannot be extracted: {error.strerror or error}. Check its path and "
            "permissions, and the free disk space."
        ) from error


def _validate_members(members: list[zipfile.ZipInfo]) -> None:
    limits = get_limits()
    if len(members) > limits.max_zip_files:
        raise InputError(
            f"The zip has {len(members):,} files, over the limit of {limits.max_zip_files:,}. "
            "Split it into several zips."
        )
    size = sum(member.file_size for member in members)
    if size > limits.max_unpacked_bytes:
        raise InputError(
            f"The zip extracts to {size / MEGABYTE:,.1f} MB, over the limit of "
            f"{limits.max_unpacked_bytes // MEGABYTE:,} MB. Split it into several zips."
        )
    if any(member.flag_bits & _ENCRYPTED_FLAG for member in members):
        raise InputError("The zip is encrypted. Create it again without a password.")


def decode_member_name(member: zipfile.ZipInfo) -> str:
    """Return the member's path in the archive, correctly decoded and with forward slashes."""
    name = member.filename.replace("\\", "/")
    if member.flag_bits & _UTF8_NAME_FLAG:
        return name
    try:  # macOS writes UTF-8 names without setting the flag, so zipfile decodes them as CP437.
        return name.encode("cp437").decode()
    except UnicodeError:
        return name
