"""The training loop. A resumed run reaches the same weights as an uninterrupted one."""

import os
import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate import Accelerator
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import tqdm

from mswohhf.core.paths import write_atomically
from mswohhf.models.trained_state import get_trained_state, load_trained_state
from mswohhf.runtime.batching import batch_by_length

SAVE_INTERVAL_SECONDS = 30.0
_WARMUP_FRACTION = 0.08
_ENCODER_KEY_PART = "backbone."
"""Identifies the text encoder's parameters. `TextEncoder.backbone` is also a checkpoint key."""


@dataclass(frozen=True)
class StageConfig:
    """The hyperparameters of one training stage."""

    epochs: int
    batch_size: int
    encoder_learning_rate: float
    """The peak learning rate of the text encoder. 0 leaves its weights unchanged."""
    learning_rate: float
    """The peak learning rate of all other parameters."""
    weight_decay: float = 0.01
    use_squared_error: bool = False
    """Whether to use the paper's MSE loss instead of smooth L1, which is closer to MAE."""
    paper_mswom_probability: float = 0.0
    """The probability that a batch uses the paper's MSWOM, which is expensive."""

    def compute_loss(self, scores: Tensor, labels: list[float]) -> Tensor:
        """Compute the mean regression loss of `scores`, of shape (batch,)."""
        targets = torch.tensor(labels, device=scores.device)
        if self.use_squared_error:
            return nn.functional.mse_loss(scores.float(), targets)
        return nn.functional.smooth_l1_loss(scores.float(), targets, beta=0.5)


def build_shuffled_batches[Item](
    items: Sequence[Item], get_length: Callable[[Item], int], batch_size: int, rng: random.Random
) -> list[list[Item]]:
    """Group items of similar length, to minimize padding, and shuffle the batches."""
    sort_keys = [-get_length(item) * rng.uniform(0.92, 1.08) for item in items]
    batches = batch_by_length(sort_keys, lambda batch, _: len(batch) < batch_size)
    rng.shuffle(batches)
    return [[items[row] for row in batch] for batch in batches]


def iterate_optimizer_steps(
    optimizer: torch.optim.Optimizer, remaining_steps: range
) -> Iterator[int]:
    """Yield each step index, and step `optimizer` after the caller has computed the gradients.

    The learning rate has a linear warmup and then a linear decay to zero.

    Args:
        optimizer: Its current learning rates are the peak rates.
        remaining_steps: From the first step to take to the total number of steps.
    """
    peak_rates = [group["lr"] for group in optimizer.param_groups]
    for step in remaining_steps:
        warmup_scale = (step + 1) / (_WARMUP_FRACTION * remaining_steps.stop)
        scale = min(warmup_scale, 1.0, (1 - step / remaining_steps.stop) / (1 - _WARMUP_FRACTION))
        for group, peak in zip(optimizer.param_groups, peak_rates, strict=True):
            group["lr"] = peak * scale
        optimizer.zero_grad()
        yield step
        optimizer.step()


def train_model[Item](
    model: nn.Module,
    batches: Sequence[list[Item]],
    compute_loss: Callable[[list[Item]], Tensor],
    stage: StageConfig,
    seed: int,
    state_path: Path,
) -> list[float]:
    """Take one optimizer step for each batch.

    Under `accelerate launch`, each process takes a shard of every batch, so the effective batch
    size does not depend on the number of processes.

    Args:
        model: Trained in place, and left in evaluation mode.
        batches: The batches of all epochs, in order.
        compute_loss: Returns the mean loss of a batch or a shard.
        stage: Supplies the learning rates and the weight decay.
        seed: Determines the torch seed of each step.
        state_path: Training resumes from this file if it exists, and saves to it periodically.

    Returns:
        The loss of every step, including those before a resumption.
    """
    accelerator = Accelerator(
        cpu=next(model.parameters()).device.type == "cpu", device_placement=False
    )
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = build_optimizer(model, stage)
    losses = _restore_state(model, optimizer, state_path) if state_path.exists() else []
    accelerator.wait_for_everyone()  # No process may save before all have loaded the state.
    remaining_steps, last_save_time = range(len(losses), len(batches)), time.monotonic()
    stage_name = state_path.name.partition("-")[0]
    saves_state = accelerator.is_main_process and bool(remaining_steps)
    step_indices = iterate_optimizer_steps(
        accelerator.prepare_optimizer(optimizer), remaining_steps
    )
    progress = tqdm(
        step_indices,
        stage_name,
        len(batches),
        initial=len(losses),
        mininterval=2,
        disable=not saves_state,
    )
    model.train()
    for step in progress:
        if saves_state and time.monotonic() - last_save_time >= SAVE_INTERVAL_SECONDS:
            _save_state(model, optimizer, losses, state_path)
            last_save_time = time.monotonic()
        # With a seed for each step, there is no generator state to save.
        torch.manual_seed(
            seed * 1_000_003 + step * accelerator.num_processes + accelerator.process_index
        )
        loss = weights[0].new_zeros(())
        if shard := batches[step][accelerator.process_index :: accelerator.num_processes]:
            with accelerator.autocast():
                loss = compute_loss(shard) * (len(shard) / len(batches[step]))
            accelerator.backward(loss)
        if accelerator.num_processes > 1:
            _all_reduce_gradients(weights, accelerator)
        accelerator.clip_grad_norm_(weights, 1.0)
        losses.append(accelerator.reduce(loss.detach(), "sum").item())
        progress.set_postfix(loss=f"{sum(losses[-30:]) / len(losses[-30:]):.3f}", refresh=False)
    if saves_state:
        _save_state(model, optimizer, losses, state_path)
    model.eval()
    return losses


def exit_if_distributed() -> None:
    """Exit without interpreter shutdown if this process belongs to a distributed group.

    Call this last. During a normal shutdown, a torch thread that is still freeing a tensor can
    abort the process (PyTorch issue 190489).
    """
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.barrier()
        sys.stdout.flush()
        os._exit(0)


def _all_reduce_gradients(weights: list[nn.Parameter], accelerator: Accelerator) -> None:
    """Sum the gradients across processes. An unused parameter keeps None, as in one process."""
    is_used = weights[0].new_tensor([weight.grad is not None for weight in weights])
    weights = [
        weight
        for weight, use_count in zip(weights, accelerator.reduce(is_used, "sum"), strict=True)
        if use_count
    ]
    gradients = [
        torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights
    ]
    total = accelerator.reduce(nn.utils.parameters_to_vector(gradients), "sum")
    sizes = [weight.numel() for weight in weights]
    for weight, gradient in zip(weights, total.split(sizes), strict=True):
        weight.grad = gradient.view_as(weight)


def build_optimizer(model: nn.Module, stage: StageConfig) -> torch.optim.AdamW:
    """Create AdamW with one parameter group for the text encoder and one for the rest."""
    trainable = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    encoder_weights = [weight for name, weight in trainable.items() if _ENCODER_KEY_PART in name]
    other_weights = [weight for name, weight in trainable.items() if _ENCODER_KEY_PART not in name]
    groups = [
        {"params": encoder_weights, "lr": stage.encoder_learning_rate},
        {"params": other_weights, "lr": stage.learning_rate},
    ]
    return torch.optim.AdamW(groups, weight_decay=stage.weight_decay, fused=True)


def _save_state(
    model: nn.Module, optimizer: torch.optim.AdamW, losses: list[float], state_path: Path
) -> None:
    tensors = {f"model/{name}": value for name, value in get_trained_state(model).items()}
    for index, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in moments.items()}
    tensors["losses"] = torch.tensor(losses)
    with write_atomically(state_path) as temporary_path:
        save_file(
            {name: value.cpu().contiguous() for name, value in tensors.items()}, temporary_path
        )


def _restore_state(model: nn.Module, optimizer: torch.optim.AdamW, state_path: Path) -> list[float]:
    tensors = load_file(state_path)
    weights: dict[str, Tensor] = {}
    moments: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        match key.split("/"):
            case ["model", name]:
                weights[name] = value
            case ["optimizer", index, name]:
                moments.setdefault(int(index), {})[name] = value.clone()
    load_trained_state(model, weights)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    return list(tensors["losses"].tolist())
