"""Facial expression and head pose features, from MediaPipe's face landmarker."""

import atexit
import math
import os
import platform
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from queue import LifoQueue
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from mswohhf.core.errors import ResourceUnavailableError
from mswohhf.core.segment import FeatureFrames, FloatArray, Span
from mswohhf.features import FACE_FRAME_RATE
from mswohhf.features.face_windows import (
    FULL_FRAME,
    SearchWindow,
    compute_tracking_window,
    crop_frame,
    generate_search_windows,
    to_frame_coordinates,
)
from mswohhf.media.clip import Clip, FrameRenderer, RgbImage
from mswohhf.runtime.downloads import FACE_MODEL

_THUMBNAIL_SIDE = 48
_MAX_FRAMES_PER_SPAN = 150
_HALF_RATE_DURATION_SECONDS = 45.0
"""A longer video is sampled at half the frame rate, which gives its utterances enough frames."""
_MIN_SEARCH_INTERVAL_SECONDS = 1.0
_MAX_SEARCH_INTERVAL_SECONDS = 16.0
_STDERR_DESCRIPTOR = 2


class _FaceDetection(NamedTuple):
    """The tracked face in one frame."""

    time: float
    features: FloatArray
    """Shape (`FACE_FEATURE_DIM`,)."""
    thumbnail: RgbImage
    landmarks: FloatArray
    """Shape (landmarks, 2): x and y as fractions of the frame's width and height."""
    has_other_faces: bool
    """Whether a second face was detected in this frame or an earlier one."""
    next_window: SearchWindow
    """The window to search first in the next frame."""


class FaceFeatureExtractor:
    """Tracks one face through a video, and extracts its blendshapes and head pose. Thread-safe."""

    def __init__(self, worker_count: int = 1) -> None:
        """Load one landmarker for each of `worker_count` threads, so that none waits for another.

        Raises:
            ResourceUnavailableError: MediaPipe or its model cannot be loaded.
        """
        is_linux_on_arm = (sys.platform, platform.machine()) == ("linux", "aarch64")
        if is_linux_on_arm and not find_spec("mediapipe"):
            raise ResourceUnavailableError(
                "MediaPipe, which reads faces, has no build for Linux on Arm."
            )
        try:
            landmarkers = [FACE_MODEL.read(self._load_landmarker) for _ in range(worker_count)]
        except (ImportError, OSError) as error:
            raise ResourceUnavailableError(
                f"MediaPipe could not be loaded ({error}). On Debian or Ubuntu, run "
                "`sudo apt install libegl1 libgles2 libgl1 libglib2.0-0`."
            ) from error
        self._idle_landmarkers: LifoQueue[Any] = LifoQueue()
        for landmarker in landmarkers:
            # Its destructor needs a thread pool, which is already shut down at interpreter exit.
            # Without a handle, the destructor does nothing and prints no traceback.
            atexit.register(setattr, landmarker, "_handle", None)
            self._idle_landmarkers.put(landmarker)

    def _load_landmarker(self, model_path: Path) -> Any:
        import mediapipe

        self._mediapipe = mediapipe
        # The default image mode is stateless, so features do not depend on previous clips.
        options = mediapipe.tasks.vision.FaceLandmarkerOptions(
            base_options=mediapipe.tasks.BaseOptions(model_asset_buffer=model_path.read_bytes()),
            num_faces=2,
            output_face_blendshapes=True,
            output_facial_transformation_matrixes=True,
        )
        try:
            with _suppress_native_stderr():
                return mediapipe.tasks.vision.FaceLandmarker.create_from_options(options)
        except (RuntimeError, ValueError) as error:
            raise ValueError("MediaPipe cannot load it") from error

    def extract_from_video(
        self, clip: Clip, spans: Sequence[Span]
    ) -> tuple[FeatureFrames | None, list[str]]:
        """Extract the features of the face that is largest when a face first appears.

        Args:
            clip: A clip with video.
            spans: The spans to process, in seconds and in ascending order. At least one.

        Returns:
            Features of shape (frames, `FACE_FEATURE_DIM`) for the frames in which the face was
            detected, or None if there are none; and notes for the user.
        """
        detections: list[_FaceDetection] = []
        previous: _FaceDetection | None = None
        span_index = corrupt_frame_count = 0
        next_search_time, search_interval = 0.0, _MIN_SEARCH_INTERVAL_SECONDS
        for time, render in clip.iter_frames(_select_frame_rate(clip, spans)):
            while span_index < len(spans) and time > spans[span_index][1]:
                span_index += 1
            if span_index == len(spans):
                break
            if render is None:
                corrupt_frame_count += 1
                continue
            if time < spans[span_index][0]:
                continue
            windows = [FULL_FRAME]
            if previous and previous.next_window != FULL_FRAME:
                windows.insert(0, previous.next_window)
            detection = self._search_windows(time, render, windows, previous)
            if not detection and time >= next_search_time:
                detection = self._search_windows(
                    time, render, generate_search_windows(render), previous
                )
                # A full search is expensive, so it backs off exponentially while it finds no face.
                if detection:
                    search_interval = _MIN_SEARCH_INTERVAL_SECONDS
                else:
                    search_interval = min(2 * search_interval, _MAX_SEARCH_INTERVAL_SECONDS)
                next_search_time = time + search_interval
            if detection:
                detections.append(detection)
                previous = detection
        notes = _build_notes(previous, corrupt_frame_count)
        return _stack_detections(detections) if detections else None, notes

    def extract_from_image(self, image: RgbImage) -> FloatArray | None:
        """Return the features of the largest face in `image`, or None if it has no face."""
        detection = self._detect_face(0.0, lambda _: image, FULL_FRAME, None)
        return detection.features if detection else None

    def _search_windows(
        self,
        time: float,
        render: FrameRenderer,
        windows: Iterable[SearchWindow],
        previous: _FaceDetection | None,
    ) -> _FaceDetection | None:
        """Return the detection from the first of `windows` that contains the tracked face."""
        for window in windows:
            if detection := self._detect_face(time, render, window, previous):
                return detection
        return None

    def _detect_face(
        self,
        time: float,
        render: FrameRenderer,
        window: SearchWindow,
        previous: _FaceDetection | None,
    ) -> _FaceDetection | None:
        """Detect the face in `window` that is nearest to `previous`, or else the tallest."""
        crop = crop_frame(render, window)
        mediapipe_image = self._mediapipe.Image(self._mediapipe.ImageFormat.SRGB, crop)
        landmarker = self._idle_landmarkers.get()
        try:
            result = landmarker.detect(mediapipe_image)
        finally:
            self._idle_landmarkers.put(landmarker)
        if not result.face_landmarks:
            return None
        crop_landmarks = np.array(
            [[(point.x, point.y) for point in face] for face in result.face_landmarks]
        )
        landmarks = to_frame_coordinates(crop_landmarks, window)
        has_other_faces = len(landmarks) > 1 or (previous is not None and previous.has_other_faces)
        if previous is None:
            face_index = int(np.ptp(landmarks[..., 1], axis=1).argmax())
        else:
            displacements = np.abs(landmarks.mean(1) - previous.landmarks.mean(0))
            face_index = int(displacements.sum(1).argmin())
            # With two people in the video, a face that moved by more than its size is the other's.
            face_size = np.ptp(previous.landmarks, axis=0)
            if has_other_faces and (displacements[face_index] > face_size).any():
                return None
        blendshapes = [blendshape.score for blendshape in result.face_blendshapes[face_index]]
        pose = _compute_euler_angles(result.facial_transformation_matrixes[face_index][:3, :3])
        next_window = FULL_FRAME
        if window != FULL_FRAME:
            next_window = compute_tracking_window(landmarks[face_index])
        return _FaceDetection(
            time=time,
            features=np.array([*blendshapes, *pose], np.float32),
            thumbnail=_create_thumbnail(crop, crop_landmarks[face_index]),
            landmarks=landmarks[face_index],
            has_other_faces=has_other_faces,
            next_window=next_window,
        )


def _select_frame_rate(clip: Clip, spans: Sequence[Span]) -> float:
    frame_rate: float = FACE_FRAME_RATE
    if clip.duration > _HALF_RATE_DURATION_SECONDS:
        frame_rate /= 2
    # Only a video without speech has a span long enough to reach this cap.
    max_span_seconds = max(end - start for start, end in spans)
    return min(frame_rate, _MAX_FRAMES_PER_SPAN / max(max_span_seconds, 1))


def _build_notes(last_detection: _FaceDetection | None, corrupt_frame_count: int) -> list[str]:
    notes = []
    if corrupt_frame_count:
        notes.append(
            f"{corrupt_frame_count} frames of the video are damaged and could not be read."
        )
    if last_detection is None:
        notes.append("The face was not used. No face was found in the video.")
    elif last_detection.has_other_faces:
        notes.append("There is more than one face. The one that was largest at first is followed.")
    return notes


def _compute_euler_angles(rotation: FloatArray) -> list[float]:
    """Convert a 3 x 3 rotation matrix to extrinsic angles about x, y and z, in radians.

    SciPy is not used, because importing it takes longer than processing a typical clip.
    """
    (xx, _, _), (yx, _, _), (zx, zy, zz) = rotation.tolist()
    return [math.atan2(zy, zz), math.atan2(-zx, math.hypot(zy, zz)), math.atan2(yx, xx)]


def _create_thumbnail(pixels: RgbImage, landmarks: FloatArray) -> RgbImage:
    """Crop a square around `landmarks`, which are fractions of the image's size, and resize it."""
    image = Image.fromarray(pixels)
    points = landmarks * image.size
    center, half_side = points.mean(0), 0.65 * np.ptp(points, axis=0).max()
    face = image.crop((*(center - half_side), *(center + half_side)))
    return np.asarray(face.resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BOX))


def _stack_detections(detections: list[_FaceDetection]) -> FeatureFrames:
    return FeatureFrames(
        np.array([detection.time for detection in detections], np.float32),
        np.stack([detection.features for detection in detections]),
        tuple(detection.thumbnail for detection in detections),
    )


@contextmanager
def _suppress_native_stderr() -> Iterator[None]:
    """Redirect the stderr file descriptor to the null device.

    MediaPipe's C++ core prints harmless warnings at startup, and has no option to disable them.
    """
    saved_descriptor = os.dup(_STDERR_DESCRIPTOR)
    try:
        with open(os.devnull, "w") as null_device:
            os.dup2(null_device.fileno(), _STDERR_DESCRIPTOR)
        yield
    finally:
        os.dup2(saved_descriptor, _STDERR_DESCRIPTOR)
        os.close(saved_descriptor)
