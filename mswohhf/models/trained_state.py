"""The trained subset of a module's state dict, which is all that a checkpoint stores."""

from torch import Tensor, nn


def get_trained_state(module: nn.Module) -> dict[str, Tensor]:
    """Return the detached state dict of `module`, without the frozen pretrained backbone."""
    return {
        name: tensor.detach()
        for name, tensor in module.state_dict(keep_vars=True).items()
        if "backbone." not in name or tensor.requires_grad
    }


def load_trained_state(module: nn.Module, state: dict[str, Tensor]) -> None:
    """Load a result of `get_trained_state` into `module`.

    Raises:
        ValueError: The names or shapes in `state` differ from those of `module`.
    """
    expected = {name: tuple(tensor.shape) for name, tensor in get_trained_state(module).items()}
    actual = {name: tuple(tensor.shape) for name, tensor in state.items()}
    if mismatches := expected.items() ^ actual.items():
        name = min(name for name, _ in mismatches)
        raise ValueError(
            f"the weights do not match the network: the shape of '{name}' is "
            f"{actual.get(name, 'absent')} in the weights and {expected.get(name, 'absent')} in "
            "the network; use weights that were saved with the same model configuration"
        )
    module.load_state_dict(state, strict=False)
