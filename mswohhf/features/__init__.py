"""Frame-level audio and video features, and their dimensions and frame rates."""

from typing import Literal

FEATURE_VERSION = 2
"""Increment this when a feature changes by more than rounding. It invalidates every checkpoint."""

AudioEncoderName = Literal["parakeet", "wav2vec2"]

PROSODY_DIM = 23
AUDIO_ENCODER_DIMS: dict[AudioEncoderName, int] = {"parakeet": 2 * 1024, "wav2vec2": 2 * 768}
"""The dimension of each encoder's features: the concatenated hidden states of two layers."""
BLENDSHAPE_COUNT = 52
FACE_FEATURE_DIM = BLENDSHAPE_COUNT + 3
"""The blendshapes, then the head's pitch, yaw and roll in radians."""
AUDIO_FRAME_SECONDS = 0.1
FACE_FRAME_RATE = 2
"""Video frames sampled each second."""
MIN_PITCH_HZ = 65.0
VOICING_THRESHOLD = 0.5
"""The periodicity above which a frame is voiced."""
