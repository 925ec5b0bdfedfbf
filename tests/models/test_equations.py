"""Each module against the paper's equations, written out with loops on small tensors."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mswohhf.models.batch import FrameBatch
from mswohhf.models.cafm import CAFM, compute_temporal_bias
from mswohhf.models.fbafm import FBAFM
from mswohhf.models.layers import StackedLSTM, TransformerLayer
from mswohhf.models.model_config import ModelConfig
from mswohhf.models.mswom import MSWOM, blend_embeddings
from mswohhf.models.tam import TAM

CONFIG = ModelConfig(
    d_video=2, d_audio=4, d_av=6, d_model=5, head_count=2,
    bottleneck_token_count=2, temperature=1.7, dropout=0.0,
)  # fmt: skip
D_TEXT = 7


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


def build_mask(*shape):
    return torch.ones(shape, dtype=torch.bool)


def test_transformer_layer_matches_torch():
    layer = TransformerLayer(6, 2, 0.0)
    torch_layer = nn.TransformerEncoderLayer(
        6, 2, 12, 0.0, "gelu", batch_first=True, norm_first=True
    )
    torch_layer.self_attn.in_proj_weight = layer.project[1].weight
    torch_layer.self_attn.in_proj_bias = layer.project[1].bias
    torch_layer.self_attn.out_proj = layer.merge[0]
    torch_layer.linear1, torch_layer.linear2 = layer.feed_forward[1], layer.feed_forward[3]
    states = torch.randn(2, 5, 6)
    mask = torch.tensor([[True] * 5, [True] * 3 + [False] * 2])

    output, attention = layer(states, mask)

    assert_close(output[mask], torch_layer(states, src_key_padding_mask=~mask)[mask])
    normed = torch_layer.norm1(states)
    assert_close(
        attention, torch_layer.self_attn(normed, normed, normed, key_padding_mask=~mask)[1]
    )


def test_stacked_lstm_matches_chained_lstm_cells():
    stacked = StackedLSTM(3, 2, layer_count=2)
    cells = [nn.LSTMCell(3, 2), nn.LSTMCell(2, 2)]
    for cell, weights in zip(cells, stacked.lstm.all_weights, strict=True):
        cell.weight_ih, cell.weight_hh, cell.bias_ih, cell.bias_hh = weights
    inputs, states, expected = torch.randn(4, 3), [None, None], []
    for step in inputs:
        states[0] = cells[0](step, states[0])
        states[1] = cells[1](states[0][0], states[1])
        expected.append(states[1][0])

    assert_close(stacked(inputs[None], build_mask(1, 4))[0], torch.stack(expected))


def test_the_skip_connection_adds_a_projection_of_each_frame():
    lstm, inputs = StackedLSTM(3, 2, layer_count=2, skip=True), torch.randn(1, 4, 3)

    states = lstm(inputs, torch.tensor([[True, True, True, False]]))

    assert_close(states[0, :3], (lstm.lstm(inputs)[0] + lstm.skip(inputs))[0, :3])
    assert not states[0, 3].any()


def test_mswom_context_follows_equations_2_to_4():
    mswom = MSWOM(CONFIG, D_TEXT)
    video, audio, mask = torch.randn(1, 3, 2), torch.randn(1, 3, 6), build_mask(1, 3)
    concatenated = torch.cat([mswom.video_lstm(video, mask), mswom.audio_lstm(audio, mask)], -1)
    expected = torch.cat([concatenated, mswom.av_transformer(concatenated, mask)[0]], -1)

    assert_close(mswom.encode_context(video, mask, audio, mask), expected)


def test_mswom_follows_equations_5_to_11():
    mswom = MSWOM(CONFIG, D_TEXT)
    x, s_t, s_av = torch.randn(4, D_TEXT), torch.randn(D_TEXT), torch.randn(12)
    candidates, x_mask, p = torch.randn(3, D_TEXT), torch.randn(D_TEXT), 2

    g_m = torch.sigmoid(mswom.gate.weight[0] @ torch.cat([s_t, s_av]) + mswom.gate.bias)
    r_m = (1 - g_m) * x[p]
    g_e = [mswom.attend.weight[0] @ torch.cat([c, s_av]) + mswom.attend.bias for c in candidates]
    tau = torch.cat(g_e).exp() / torch.cat(g_e).exp().sum()
    r_e = sum(weight * candidate for weight, candidate in zip(tau, candidates, strict=True))
    g_mask = torch.sigmoid(mswom.balance.weight[0] @ torch.cat([r_e, x_mask]) + mswom.balance.bias)
    r_t = g_m * (g_mask * r_e + (1 - g_mask) * x_mask) + r_m

    padded = torch.cat([candidates, torch.randn(1, D_TEXT)])[None, None]
    candidate_mask = torch.tensor([[[True, True, True, False]]])
    blend = mswom(s_t[None, None], s_av[None, None], padded, candidate_mask, x_mask)
    z = blend_embeddings(x[None], torch.eye(4)[p][None, None], blend, padded, x_mask)[0]

    assert_close(z, torch.stack([x[0], x[1], r_t, x[3]]))
    assert_close(blend.gate[0], g_m)
    assert_close(blend.candidate_weights[0, 0, :3], tau)
    assert_close(blend.mask_weight[0], 1 - g_mask)


def convolve_frames(conv, frames):
    padded = nn.functional.pad(frames, (0, 0, 1, 1))
    taps = [sum(conv.weight[..., k] @ padded[t + k] for k in range(3)) for t in range(len(frames))]
    return torch.stack(taps) + conv.bias


def test_tam_follows_equations_15_to_21():
    tam = TAM(CONFIG)
    video, audio = torch.randn(3, 2), torch.randn(5, 4)

    def run_layer(layer, *parts):
        states = torch.cat(parts)[None]
        output, attention = layer(states, build_mask(*states.shape[:2]))
        return output[0], attention[0]

    t_v, _ = run_layer(tam.video_self, convolve_frames(tam.video_conv, video))
    t_a, _ = run_layer(tam.audio_self, convolve_frames(tam.audio_conv, audio))
    first, first_attention = run_layer(tam.gather, t_v, tam.bottleneck)
    t_va, second_attention = run_layer(tam.hand_over, t_a, first[3:])

    av, av_mask, trace = tam(video[None], build_mask(1, 3), audio[None], build_mask(1, 5))

    assert_close(av[0], t_va)
    assert av_mask.shape == (1, 5 + 2)
    assert_close(trace.video_attention[0], first_attention[3:, :3])
    assert_close(trace.audio_attention[0], second_attention[:5, 5:].T)


def test_video_crosses_tam_only_through_the_bottleneck():
    tam = TAM(CONFIG)
    audio = torch.randn(1, 5, 4)

    def compute_video_gradient():
        video = torch.randn(1, 3, 2, requires_grad=True)
        av, _, _ = tam(video, build_mask(1, 3), audio, build_mask(1, 5))
        return torch.autograd.grad(av.square().sum(), video)[0].abs().sum()

    def detach_bottleneck_tokens(_module, _inputs, output):
        states, attention = output
        return torch.cat([states[:, :-2], states[:, -2:].detach()], 1), attention

    assert compute_video_gradient() > 0
    tam.gather.register_forward_hook(detach_bottleneck_tokens)
    assert compute_video_gradient() == 0


def test_cafm_follows_equations_22_to_32():
    cafm = CAFM(CONFIG, D_TEXT)
    nn.init.normal_(cafm.correlation)
    h_t, t_va = torch.randn(3, D_TEXT), torch.randn(4, 6)
    x_t, x_va = cafm.project_text(h_t), cafm.project_av(t_va)
    z = torch.stack([torch.stack([a @ cafm.correlation @ t for t in x_t]) for a in x_va])
    e = (z / 1.7).exp()
    a_t, a_va = (e / e.sum(0)).T, e / e.sum(1, keepdim=True)
    att_t = [torch.tanh(x_t[j] + sum(a_t[j, i] * x_va[i] for i in range(4))) for j in range(3)]
    att_va = [torch.tanh(x_va[i] + sum(a_va[i, j] * x_t[j] for j in range(3))) for i in range(4)]
    fused = cafm.project_fused(torch.cat([sum(att_t) / 3, sum(att_va) / 4]))

    features, trace = cafm(h_t[None], build_mask(1, 3), t_va[None], build_mask(1, 4))

    assert_close(features[0], torch.stack([x_t.mean(0), x_va.mean(0), fused]))
    assert_close(trace.word_attention[0], a_t)
    assert_close(trace.av_attention[0], a_va)


def test_temporal_bias_peaks_at_the_word_time_and_is_zero_for_bottleneck_tokens():
    times = torch.arange(30)[None] / 10
    audio = FrameBatch(
        torch.zeros(1, 30, 1), build_mask(1, 30), times, torch.eye(30)[None, [3, 22]]
    )

    (bias,) = compute_temporal_bias(audio, 34)

    assert bias.argmax(0).tolist() == [3, 22]
    assert bias[3, 1] < 1e-3 < 1 < bias[3, 0]
    assert not bias[30:].any()


def test_fbafm_follows_equations_33_and_34():
    fbafm = FBAFM(CONFIG)
    h = torch.randn(3, 5)
    w_att = torch.sigmoid(fbafm.excite.weight @ torch.relu(fbafm.squeeze.weight @ h.flatten()))

    weighted, weights = fbafm(h[None])

    assert_close(weights.flatten(), w_att)
    assert_close(weighted.flatten(), w_att * h.flatten())
