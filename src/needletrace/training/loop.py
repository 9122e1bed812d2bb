"""The one loop that trains every network."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from needletrace.io.files import replacing
from needletrace.training.optimiser import Optimiser, has_bfloat16

type Progress = Callable[[int, int], None]
"""Called with the steps done, and how many there are."""

_WARM_UP_STEPS = 100
_CHECKPOINT_EVERY = 500


@dataclass(frozen=True)
class Schedule:
    """A short warm-up, a plateau and a long, straight fall to nothing."""

    steps: int
    rate: float
    weight_decay: float
    cool_down_share: float = 0.6

    def rate_share(self, step: int) -> float:
        warmed = (step + 1) / min(_WARM_UP_STEPS, self.steps / 10)
        return min(warmed, 1, (self.steps - step) / (self.cool_down_share * self.steps))


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    notes: dict[str, Tensor] = field(default_factory=dict)
    """Whatever else a run has learnt. It is saved with the weights, and restored in place."""


def fit(
    network: nn.Module,
    loss_at: Callable[[int], Tensor],
    schedule: Schedule,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Lowers the loss of each step's batch in turn, from the checkpoint's step if it exists."""
    optimiser = Optimiser(network, schedule.rate, schedule.weight_decay)
    done = _restore(checkpoint, network, optimiser) if checkpoint else 0
    for step in range(done, schedule.steps):
        optimiser.step(loss_at(step), schedule.rate_share(step))
        if checkpoint and (step + 1) % _CHECKPOINT_EVERY == 0:
            _save(checkpoint, network, optimiser, step + 1)
        progress(step + 1, schedule.steps)
    network.eval()


def channels_last[Network: nn.Module](network: Network, device: str = "cpu") -> Network:
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def quick_precision(device_type: str) -> torch.autocast:
    return torch.autocast(device_type, torch.bfloat16, enabled=has_bfloat16(device_type))


def _save(checkpoint: Checkpoint, network: nn.Module, optimiser: Optimiser, done: int) -> None:
    state = {
        "network": network.state_dict(),
        "optimiser": [part.state_dict() for part in optimiser.parts],
        "notes": checkpoint.notes,
        "done": done,
    }
    with replacing(checkpoint.path) as draft:
        torch.save(state, draft)


def _restore(checkpoint: Checkpoint, network: nn.Module, optimiser: Optimiser) -> int:
    if not checkpoint.path.exists():
        return 0
    saved = torch.load(checkpoint.path, map_location="cpu", weights_only=True)
    network.load_state_dict(saved["network"])
    for part, state in zip(optimiser.parts, saved["optimiser"], strict=True):
        part.load_state_dict(state)
    checkpoint.notes.update(saved["notes"])
    return saved["done"]
