"""Search windows for detecting and tracking small faces.

MediaPipe's short-range detector is designed for selfies, and misses a face narrower than about a
tenth of the image. A smaller face, such as a lecturer's, is found by running the detector on crops
of the frame, and is then tracked in a window around it.
"""

from collections.abc import Iterator
from itertools import product
from math import ceil
from typing import NamedTuple

import numpy as np

from mswohhf.core.segment import FloatArray
from mswohhf.media.clip import MAX_IMAGE_SIDE, FrameRenderer, RgbImage

_HIGH_RESOLUTION_SIDE = 1920
_WINDOW_SIDE_RATIOS = (0.45, 0.2)
"""The sides of the square search windows, as fractions of the frame's longer side."""
_MIN_OVERLAP_RATIO = 0.3
_MIN_WINDOW_PIXELS = 96
_WINDOW_TO_FACE_RATIO = 3.5


class SearchWindow(NamedTuple):
    """A rectangle, in fractions of the frame's width and height."""

    left: float
    top: float
    right: float
    bottom: float


FULL_FRAME = SearchWindow(0.0, 0.0, 1.0, 1.0)


def crop_frame(render: FrameRenderer, window: SearchWindow) -> RgbImage:
    """Render the part of a frame in `window`. A partial window is cut from a higher resolution."""
    if window == FULL_FRAME:
        return render(MAX_IMAGE_SIDE)
    image = render(_HIGH_RESOLUTION_SIDE)
    height, width = image.shape[:2]
    left, top, right, bottom = (np.array(window) * (width, height, width, height)).astype(int)
    return np.ascontiguousarray(image[top : bottom + 1, left : right + 1])


def to_frame_coordinates(points: FloatArray, window: SearchWindow) -> FloatArray:
    """Convert points of shape (..., 2) from fractions of `window` to fractions of the frame."""
    top_left, bottom_right = np.reshape(window, (2, 2))
    return top_left + points * (bottom_right - top_left)


def compute_tracking_window(landmarks: FloatArray) -> SearchWindow:
    """Return a window centered on a face's `landmarks`, of shape (landmarks, 2), in the frame."""
    half_size = _WINDOW_TO_FACE_RATIO / 2 * np.ptp(landmarks, axis=0)
    center = landmarks.mean(0).clip(0, 0.999)
    return SearchWindow(*np.r_[center - half_size, center + half_size].clip(0, 1).tolist())


def generate_search_windows(render: FrameRenderer) -> Iterator[SearchWindow]:
    """Yield square windows that tile the frame at each scale, largest first.

    Adjacent windows overlap by more than the size of a face that needs that scale.
    """
    frame_height, frame_width = render(_HIGH_RESOLUTION_SIDE).shape[:2]
    for ratio in _WINDOW_SIDE_RATIOS:
        side_pixels = ratio * max(frame_width, frame_height)
        if side_pixels >= _MIN_WINDOW_PIXELS:
            width = min(side_pixels / frame_width, 1.0)
            height = min(side_pixels / frame_height, 1.0)
            for top, left in product(_compute_offsets(height), _compute_offsets(width)):
                yield SearchWindow(left, top, left + width, top + height)


def _compute_offsets(size: float) -> list[float]:
    """Return evenly spaced offsets at which overlapping windows of `size` cover [0, 1]."""
    window_count = 1 + ceil((1 - size) / (size * (1 - _MIN_OVERLAP_RATIO)))
    return np.linspace(0, 1 - size, window_count).tolist()
