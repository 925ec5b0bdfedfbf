"""Download progress, shown on the terminal and exposed to the app."""

import sys
from typing import Any

from tqdm import tqdm

_fractions_by_label: dict[str, float] = {}


def get_active_downloads() -> dict[str, float]:
    """Return the completed fraction of each active download in this process, by label."""
    return dict(_fractions_by_label)


def create_progress_bar_class(label: str) -> type[tqdm]:
    """Create a `tqdm` subclass that counts bytes and reports to `get_active_downloads`."""

    class ProgressBar(tqdm):
        def __init__(self, **options: Any) -> None:
            overrides = {"desc": label, "unit": "B", "unit_scale": True, "file": sys.stderr}
            super().__init__(**options | overrides | {"leave": False, "delay": 0.5})

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            fraction = min(self.n / self.total, 1.0) if self.total else 0.0
            # A Xet download has two bars, for bytes received and for bytes written.
            _fractions_by_label[label] = max(fraction, _fractions_by_label.get(label, 0.0))

        def close(self) -> None:
            super().close()
            _fractions_by_label.pop(label, None)

    return ProgressBar
