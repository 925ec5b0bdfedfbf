"""A tiny regression through the real training loop. As a script, it is one of several processes."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import torch
from torch import nn

from mswohhf.training.loop import StageConfig, exit_if_distributed, train_model

STAGE = StageConfig(epochs=1, batch_size=8, encoder_learning_rate=1e-3, learning_rate=1e-2)


def train_toy_model(state_path, interrupt_step=None, dropout=0.3):
    """Return the trained weights, the loss of every step, and the steps that this call took."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(dropout), nn.Linear(8, 1))
    model.unused = nn.Parameter(torch.ones(1))
    # Some batches do not divide evenly, and some give one process an empty shard.
    batches = [[(step, row) for row in torch.randn(1 + step * 7 % 16, 3)] for step in range(40)]
    steps = []

    def compute_loss(batch):
        step, inputs = batch[0][0], torch.stack([row for _, row in batch])
        if step == interrupt_step:
            raise KeyboardInterrupt
        steps.append(step)
        return (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()

    losses = train_model(model, batches, compute_loss, STAGE, 0, state_path)
    return nn.utils.parameters_to_vector(model.parameters()), losses, steps


def run_in_two_processes(*command, mixed_precision="no"):
    """Run `command` and return its output. Accelerate needs `--multi_gpu` even on a CPU."""
    with socket.create_server(("127.0.0.1", 0)) as port_socket:
        port = port_socket.getsockname()[1]
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"]
    launch += ["--num_processes=2", f"--mixed_precision={mixed_precision}"]
    launch += ["--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    return subprocess.check_output([*launch, *command], env=os.environ | loopback, text=True)


if __name__ == "__main__":
    _, _, steps = train_toy_model(Path(sys.argv[1]), dropout=0.0)
    print(f"computed the loss in {len(steps)} steps")
    exit_if_distributed()
