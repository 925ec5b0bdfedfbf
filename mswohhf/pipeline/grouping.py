"""Dividing a stream of inputs into groups that are processed as one batch."""

from collections.abc import Iterable, Iterator

from mswohhf.core.analysis import Failure
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import InputError
from mswohhf.media.container import probe_media
from mswohhf.media.items import Item

# Costs are in seconds of audio. The first groups are small, so that the first result comes soon.
_FIRST_GROUP_COST, _GROUP_GROWTH_FACTOR = 4.0, 4
_MAX_GROUP_COST = 48.0
_CLASS_MODE_MAX_GROUP_COST = 8.0  # Other sessions' jobs are waiting in the queue.
_ITEM_OVERHEAD_COST = 0.2


def group_items(items: Iterable[Item | Failure]) -> Iterator[list[Item | Failure]]:
    """Yield consecutive groups of `items`, whose total duration grows up to a maximum."""
    is_class_mode = RuntimeConfig.from_environment().class_mode
    max_cost = _CLASS_MODE_MAX_GROUP_COST if is_class_mode else _MAX_GROUP_COST
    group: list[Item | Failure] = []
    group_cost, budget = 0.0, _FIRST_GROUP_COST
    for item in items:
        item_cost = _estimate_cost(item)
        if group and group_cost + item_cost > budget:
            yield group
            group, group_cost, budget = [], 0.0, min(_GROUP_GROWTH_FACTOR * budget, max_cost)
        group.append(item)
        group_cost += item_cost
    if group:
        yield group


def _estimate_cost(item: Item | Failure) -> float:
    if isinstance(item, Failure):
        return _ITEM_OVERHEAD_COST
    if item.file is None:
        return _ITEM_OVERHEAD_COST + (item.clip.duration if item.clip else 0)
    if item.span:
        start, end = item.span
        return _ITEM_OVERHEAD_COST + end - start
    try:
        return _ITEM_OVERHEAD_COST + probe_media(item.file).duration
    except InputError:  # The decoding stage reports it.
        return _ITEM_OVERHEAD_COST
