"""The whole network, with the shipped weights and with new ones."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mswohhf.backends import create_backend
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.doubt import Candidate, Doubt
from mswohhf.core.segment import MODALITIES, FeatureFrames, Segment, Word
from mswohhf.models.ablations import remove_modules
from mswohhf.models.batch import SegmentBatch, compute_word_pooling
from mswohhf.models.model_config import ModelConfig
from mswohhf.models.network import MSWOHHFNetwork
from mswohhf.models.text_encoder import TextEncoder, merge_adapters
from mswohhf.models.trained_state import get_trained_state, load_trained_state
from mswohhf.text_models.language_model import LanguageModel
from mswohhf.training.frozen_text import FrozenTextCache, FrozenTextNetwork

SUBSETS = [subset for size in (1, 2, 3) for subset in combinations(MODALITIES, size)]
CONFIG = ModelConfig()
SMALL_CONFIG = ModelConfig(text_encoder="roberta", text_layer_count=2, lora_layer_count=2)


@pytest.fixture(scope="module", params=["shipped", "untrained"])
def network(request, analyzer, language_model):
    torch.manual_seed(0)
    return (
        analyzer.get_scorer().model.network
        if request.param == "shipped"
        else MSWOHHFNetwork(SMALL_CONFIG, language_model).eval()
    )


def build_segment(text, audio_frame_count, video_frame_count):
    rng = np.random.default_rng(audio_frame_count)

    def build_frames(count, width):
        values = rng.standard_normal((count, width), np.float32)
        return FeatureFrames(np.linspace(0, 2, count, dtype=np.float32), values)

    return Segment(
        tuple(map(Word, text.split())),
        audio=build_frames(audio_frame_count, CONFIG.d_audio_input),
        video=build_frames(video_frame_count, CONFIG.d_video_input),
    )


def build_doubt(index, *words, **blend_fields):
    candidates = tuple(Candidate(word, 0.0, weight=1 / len(words)) for word in words)
    return Doubt(index, index + 1, candidates, **blend_fields)


def compute_scores(network, language, segments, doubts=None):
    batch = SegmentBatch(segments, doubts or [[] for _ in segments], language, CONFIG)
    with torch.no_grad():
        return network(batch)[0]


@pytest.mark.parametrize(
    "blend_fields", [{"has_learned_blend": True}, {"gate": 0.7, "mask_ratio": 0.2}]
)
def test_a_clip_scores_the_same_alone_and_in_a_padded_batch(network, language_model, blend_fields):
    short_segment = build_segment("the plot was offal", 7, 2)
    long_segment = build_segment(
        "nobody in it can act and the unwatchable story goes nowhere", 40, 23
    )
    segments = [long_segment, *(short_segment.select_modalities(subset) for subset in SUBSETS)]
    doubts = [
        [
            build_doubt(1, "good", "bad", "sad", **blend_fields),
            build_doubt(4, "hate", **blend_fields),
        ]
    ] + [
        [build_doubt(2, "awful", **blend_fields)] if "text" in subset else [] for subset in SUBSETS
    ]

    unbatched_scores = [
        compute_scores(network, language_model, [s], [d])
        for s, d in zip(segments, doubts, strict=True)
    ]

    # The paper's gate is in float32, and the int8 layers after it amplify its rounding error.
    tolerance = 1e-4 if "gate" in blend_fields else 0.1
    assert_close(
        compute_scores(network, language_model, segments, doubts),
        torch.cat(unbatched_scores),
        atol=tolerance,
        rtol=0,
    )


def test_each_subset_of_modalities_gives_a_distinct_finite_score(network, language_model):
    segment = build_segment("it was fine", 12, 5)

    scores = compute_scores(
        network, language_model, [segment.select_modalities(subset) for subset in SUBSETS]
    )

    assert scores.isfinite().all()
    assert len(set(scores.tolist())) == len(SUBSETS)


def test_gate_1_scores_as_the_candidate_and_gate_0_as_the_hypothesis(network, language_model):
    hypothesis, reference = (build_segment(f"it was {word}", 9, 4) for word in ("sad", "great"))
    doubts = [[build_doubt(2, "great", gate=gate)] for gate in (1.0, 0.0)]

    blended = compute_scores(network, language_model, [hypothesis, hypothesis], doubts)

    assert_close(
        blended, compute_scores(network, language_model, [reference, hypothesis]), atol=1e-4, rtol=0
    )


def test_every_trained_weight_gets_a_finite_gradient_with_modalities_missing(language_model):
    torch.manual_seed(0)
    network = MSWOHHFNetwork(SMALL_CONFIG, language_model)
    segment = build_segment("the plot was offal", 9, 4)
    segments = [segment.select_modalities(subset) for subset in SUBSETS]
    doubts = [
        [build_doubt(2, "awful", "nice", has_learned_blend=True)] if s.words else []
        for s in segments
    ]

    network(SegmentBatch(segments, doubts, language_model, CONFIG))[0].sum().backward()

    trained = {name: w for name, w in network.named_parameters() if w.requires_grad}
    assert trained.keys() <= get_trained_state(network).keys()
    assert all(w.grad is not None and w.grad.isfinite().all() for w in trained.values())


@pytest.mark.model
def test_merging_the_adapters_keeps_the_scores():
    backend = create_backend(RuntimeConfig("cpu", full_precision=True))
    language = LanguageModel(SMALL_CONFIG.language_model, backend)
    adapted = MSWOHHFNetwork(SMALL_CONFIG, language).eval()
    for name, weight in adapted.named_parameters():
        if name.endswith("lora_up"):
            weight.data.normal_(0, 0.1)
    merged = MSWOHHFNetwork(replace(SMALL_CONFIG, lora_rank=0), language).eval()
    segments = [build_segment("the plot was offal", 9, 4)]

    load_trained_state(merged, merge_adapters(get_trained_state(adapted), merged.text_encoder))

    assert_close(
        compute_scores(merged, language, segments), compute_scores(adapted, language, segments)
    )


def test_cached_text_states_match_the_encoder_and_each_text_is_encoded_once(language_model):
    segments = [build_segment(text, 9, 4) for text in ("it was sad", "it was sad", "so it goes on")]
    doubts, encoder_calls = [[], [build_doubt(2, "great", gate=0.6)], []], []
    text_cache = FrozenTextCache(
        language_model,
        SMALL_CONFIG,
        TextEncoder(SMALL_CONFIG, language_model.backend),
        segments[2:],
    )
    network = FrozenTextNetwork(SMALL_CONFIG, text_cache).eval()
    text_cache.encoder.backbone.register_forward_hook(lambda *_: encoder_calls.append(1))

    first_scores, cached_scores = (
        compute_scores(network, language_model, segments, doubts) for _ in range(2)
    )

    assert len(encoder_calls) == 1
    network.unfreeze_encoder()
    assert_close(first_scores, cached_scores)
    assert_close(
        first_scores, compute_scores(network, language_model, segments, doubts), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize(
    "removed_names", [("tam",), ("cafm",), ("fbafm",), ("tam", "cafm", "fbafm")]
)
def test_an_ablated_network_still_uses_every_modality(language_model, removed_names):
    network, segment = (
        MSWOHHFNetwork(SMALL_CONFIG, language_model),
        build_segment("it was fine", 12, 5),
    )
    original_modules = [getattr(network, name) for name in removed_names]

    remove_modules(network, removed_names)

    scores = compute_scores(
        network.eval(), language_model, [segment.select_modalities(subset) for subset in SUBSETS]
    )
    assert not any(module in original_modules for module in network.modules())
    assert len(set(scores.tolist())) == len(SUBSETS)


@given(st.integers(1, 30), st.integers(1, 30))
def test_even_pooling_covers_every_word_and_every_frame(word_count, frame_count):
    pooling = compute_word_pooling(
        [Word("a")] * word_count, np.arange(frame_count, dtype=np.float32)
    )

    np.testing.assert_allclose(pooling.sum(1), 1, rtol=1e-5)
    assert pooling.any(0).all()


def test_a_word_pools_the_frames_in_its_span_or_else_the_nearest():
    words = [Word("long", 0.0, 0.3), Word("brief", 0.36, 0.38)]

    pooling = compute_word_pooling(words, np.array([0.05, 0.15, 0.35, 0.45], np.float32))

    assert pooling.tolist() == [[0.5, 0.5, 0, 0], [0, 0, 1, 0]]


def test_loading_mismatched_weights_names_the_tensor_and_both_shapes():
    state = get_trained_state(torch.nn.Linear(3, 2))

    with pytest.raises(ValueError, match=r"'weight' is \(2, 3\) in the weights and \(2, 4\)"):
        load_trained_state(torch.nn.Linear(4, 2), state)
