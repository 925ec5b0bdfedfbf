"""`MSWOHHFModel` reports the outputs of its network."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mswohhf.core.segment import FeatureFrames, Segment, Word

AUDIO_FEATURE_DIM, VIDEO_FEATURE_DIM = 2071, 55


def build_segment(audio_frame_count, video_frame_count):
    rng = np.random.default_rng(audio_frame_count)

    def build_frames(count, width):
        values = rng.standard_normal((count, width), np.float32)
        return FeatureFrames(np.arange(count, dtype=np.float32), values)

    return Segment(
        (Word("so"), Word("good")),
        audio=build_frames(audio_frame_count, AUDIO_FEATURE_DIM),
        video=build_frames(video_frame_count, VIDEO_FEATURE_DIM),
    )


def test_internals_equal_the_trace_without_padding(analyzer):
    model, traces, segment = analyzer.get_scorer().model, [], build_segment(7, 3)
    with model.network.register_forward_hook(lambda _, __, output: traces.append(output[1])):
        model.predict_batch([segment], [[]])
    (trace,) = traces

    _, padded_prediction = model.predict_batch([build_segment(30, 9), segment], [[], []])

    expected = vars(trace.cafm) | {
        "gathered": trace.tam.video_attention,
        "handed": trace.tam.audio_attention,
        "feature_weights": trace.feature_weights,
    }
    for name, values in expected.items():
        actual = getattr(padded_prediction.internals, name)
        assert_allclose(actual, values[0], atol=1e-6, err_msg=name)


@pytest.mark.parametrize("bound", [-3, 3])
def test_scores_are_clamped_to_the_scale(analyzer, bound):
    head = analyzer.get_scorer().model.network.head

    with head.register_forward_hook(lambda _, __, output: output + 9 * bound):
        assert analyzer.analyze(text="so so").to_dict()["score"] == bound
