"""Resumption and distributed training in the training loop."""

import numpy as np
import pytest
import torch
import toy_training
from toy_training import run_in_two_processes, train_toy_model

from mswohhf.training import loop


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_INTERVAL_SECONDS", 0)
    weights, losses, _ = train_toy_model(tmp_path / "uninterrupted")
    with pytest.raises(KeyboardInterrupt):
        train_toy_model(tmp_path / "interrupted", interrupt_step=17)

    resumed_weights, resumed_losses, steps = train_toy_model(tmp_path / "interrupted")

    assert steps == list(range(17, 40))
    assert torch.equal(resumed_weights, weights)
    assert resumed_losses == losses
    assert np.mean(losses[-10:]) < np.mean(losses[:10]) / 1.5


@pytest.mark.slow
def test_two_processes_reach_the_weights_of_one(tmp_path):
    output = run_in_two_processes(toy_training.__file__, tmp_path / "distributed")

    weights, losses, _ = train_toy_model(tmp_path / "single", dropout=0.0)
    distributed_weights, distributed_losses, remaining_steps = train_toy_model(
        tmp_path / "distributed", dropout=0.0
    )
    assert "in 40 steps" in output
    assert "in 37 steps" in output
    assert remaining_steps == []
    assert distributed_losses == pytest.approx(losses, abs=1e-4)
    torch.testing.assert_close(distributed_weights, weights)
