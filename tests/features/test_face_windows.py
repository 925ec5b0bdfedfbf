"""Face features for small faces, and frames with non-square pixels."""

from fractions import Fraction

import numpy as np
import pytest
from clips import write_clip
from PIL import Image

from mswohhf.features import BLENDSHAPE_COUNT
from mswohhf.media.clip import read_clip


@pytest.fixture(scope="module")
def face_images(video_path):
    return list(read_clip(video_path).iter_images(2))


@pytest.mark.parametrize(
    ("width", "left", "top"), [(420, 1300, 600), (220, 40, 30), (260, 850, 420)]
)
def test_small_face_features_match_large_face_features(
    analyzer, corpus, video_path, speech_waveform, face_images, tmp_path, width, left, top
):
    def paste_on_slide(face):
        slide = Image.new("RGB", (1920, 1080), "white")
        slide.paste(Image.fromarray(face).resize((width, width * 3 // 4)), (left, top))
        return np.asarray(slide)

    images = [(time, paste_on_slide(face)) for time, face in face_images]

    analysis = analyzer.analyze(write_clip(tmp_path / "a.mkv", speech_waveform, frames=images))

    small_features, large_features = (
        result.segments[0].source.video for result in (analysis, analyzer.analyze(video_path))
    )
    assert len(small_features.times) == len(large_features.times)
    small_blendshapes, large_blendshapes = (
        features.values[:, :BLENDSHAPE_COUNT].ravel()
        for features in (small_features, large_features)
    )
    assert np.corrcoef(small_blendshapes, large_blendshapes)[0, 1] > 0.85


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_non_square_pixels_are_scaled_to_display_aspect_ratio(face_images, tmp_path, name):
    options = {"size": (360, 160), "sample_aspect_ratio": Fraction(3)}
    path = write_clip(tmp_path / name, frames=face_images, **options)

    (_, image), *_ = read_clip(path).iter_images(2)

    assert image.shape == (360, 480, 3)
    assert np.abs(image.astype(int) - face_images[0][1]).mean() < 5
