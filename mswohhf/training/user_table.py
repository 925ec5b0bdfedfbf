"""Preparing a user's labeled table for training: the held-out split, and row excerpts."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from mswohhf.core.errors import InputError
from mswohhf.core.paths import compute_sha256, write_atomically
from mswohhf.media.clip import read_clip
from mswohhf.media.items import Item
from mswohhf.media.playback import encode_excerpt

_DEFAULT_HELD_OUT_FRACTION = 0.2


def split_by_speaker(
    items: Sequence[Item], held_out_fraction: float | None, seed: int
) -> tuple[list[Item], list[Item]]:
    """Split `items` into training and held-out items that share no speaker.

    Args:
        items: If they have no speakers, they are grouped by file or text instead.
        held_out_fraction: The fraction of the speakers to hold out. None means a fifth, or nothing
            if there are no speakers, because the same person could then be in both splits.
        seed: Determines which speakers are held out.

    Raises:
        InputError: Only some items have a speaker, or there is only one speaker.
    """
    speakers = [item.speaker for item in items]
    if held_out_fraction == 0 or (held_out_fraction is None and not any(speakers)):
        return [*items], []
    if any(speakers) and not all(speakers):
        raise InputError(f"{items[speakers.index(None)].id} has no speaker. Add one to every row.")
    groups = [
        speaker.casefold() if speaker else str(item.file_name or item.text)
        for speaker, item in zip(speakers, items, strict=True)
    ]
    if len(group_names := sorted({*groups})) < 2:
        raise InputError("There is only one speaker, so none can be held out. Pass --hold-out 0.")
    held_out_count = min(
        max(1, round((held_out_fraction or _DEFAULT_HELD_OUT_FRACTION) * len(group_names))),
        len(group_names) - 1,
    )
    held_out_groups = {*random.Random(seed).sample(group_names, held_out_count)}
    grouped_items = [*zip(items, groups, strict=True)]
    training_items = [item for item, group in grouped_items if group not in held_out_groups]
    return training_items, [item for item, group in grouped_items if group in held_out_groups]


def extract_spans_to_files(items: Sequence[Item], output_directory: Path) -> list[Item]:
    """Write each item's time span to a separate file in `output_directory`.

    Features are cached by file, so an item must not be part of one.

    Returns:
        The items, with those files in place of their spans.
    """
    read_cached_clip, hash_file = lru_cache(1)(read_clip), cache(compute_sha256)

    def extract_span(item: Item) -> Item:
        if not (item.file and item.span):
            return item
        name = hashlib.sha256(f"{hash_file(item.file)}{item.span}".encode()).hexdigest()[:24]
        if not (path := output_directory / name).exists():
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(
                    encode_excerpt(read_cached_clip(item.file).trim(*item.span))
                )
        return replace(item, file=path, span=None)

    return [*map(extract_span, items)]
