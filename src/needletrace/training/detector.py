"""Trains the 2D detector from nothing but simulation and needle-free backgrounds."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from needletrace.formats.output import replacing
from needletrace.simulation.backgrounds import Background
from needletrace.simulation.dice import Dice
from needletrace.training.batches import Batch, make_batch
from needletrace.training.export import to_onnx
from needletrace.training.harsh import spoil
from needletrace.training.loss import detector_loss
from needletrace.training.network import Detector
from needletrace.training.optimiser import Optimiser
from needletrace.training.pool import SHARD_SIZE, Pool

STEPS = 24_000
BATCH_SIZE = 32
_RATE = 4e-3
_WEIGHT_DECAY = 0.08
_WARM_UP_STEPS = 100
_COOL_DOWN_SHARE = 0.6
_USES_PER_SAMPLE = 7
# Clean pictures come first, and spoilt ones once the detector knows a needle.
_SPOIL_FROM_STEP = 12_500
_CHECKPOINT_EVERY = 250

Progress = Callable[[int, int], None]
"""Called with the steps done, and how many there are."""


@dataclass(frozen=True)
class Recipe:
    steps: int
    seed: int
    backgrounds: Sequence[Background]

    def fingerprint(self) -> str:
        """Keeps the samples and checkpoints of different runs apart."""
        digest = hashlib.sha256(str(self.seed).encode())
        for background in self.backgrounds:
            digest.update(background.pixels.tobytes())
        return digest.hexdigest()[:12]


def train_detector(recipe: Recipe, work: Path, progress: Progress) -> bytes:
    """The trained detector as ONNX. Takes up from the last checkpoint under `work`, if any."""
    folder = work / recipe.fingerprint()
    folder.mkdir(parents=True, exist_ok=True)
    pool = Pool(folder, recipe.seed, recipe.backgrounds)
    torch.manual_seed(recipe.seed)
    model = on_best_device(Detector())
    optimiser = Optimiser(model, _RATE, _WEIGHT_DECAY)
    checkpoint = folder / f"checkpoint-{recipe.steps}.pt"
    done = _restore(checkpoint, model, optimiser) if checkpoint.exists() else 0
    for step in range(done, recipe.steps):
        dice = Dice(recipe.seed, step, 1)
        # The pool grows as training goes, so that it starts at once and always has news.
        available = SHARD_SIZE + step * BATCH_SIZE // _USES_PER_SAMPLE
        samples = pool.draw(dice, BATCH_SIZE, available)
        if step >= _SPOIL_FROM_STEP:
            samples = [spoil(dice, sample) for sample in samples]
        loss = batch_loss(model, make_batch(dice, samples))
        optimiser.step(loss, rate_share(step, recipe.steps))
        if (step + 1) % _CHECKPOINT_EVERY == 0:
            _save(checkpoint, model, optimiser, step + 1)
        progress(step + 1, recipe.steps)
    return to_onnx(model)


def on_best_device(model: Detector) -> Detector:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def quick_precision(device_type: str) -> torch.autocast:
    """bfloat16 nearly doubles the speed where the processor has it, and crawls elsewhere."""
    has_it = device_type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(device_type, torch.bfloat16, enabled=has_it)


def batch_loss(model: Detector, batch: Batch) -> torch.Tensor:
    device = model.grid.device
    inputs = (
        batch[name].to(device, memory_format=torch.channels_last)
        for name in ("image", "change", "entry")
    )
    with quick_precision(device.type):
        maps, upside_down = model(*inputs)
    return detector_loss(maps.cpu(), upside_down.cpu(), batch)


def rate_share(step: int, steps: int) -> float:
    """A short warm-up, a plateau and a long, straight fall to nothing."""
    warm_up_steps = min(_WARM_UP_STEPS, steps / 10)
    return min((step + 1) / warm_up_steps, 1, (steps - step) / (_COOL_DOWN_SHARE * steps))


def _save(path: Path, model: Detector, optimiser: Optimiser, done: int) -> None:
    parts = [part.state_dict() for part in optimiser.parts]
    with replacing(path) as draft:
        torch.save({"model": model.state_dict(), "optimiser": parts, "done": done}, draft)


def _restore(path: Path, model: Detector, optimiser: Optimiser) -> int:
    saved = torch.load(path, map_location="cpu", weights_only=True)
    model.load_state_dict(saved["model"])
    for part, state in zip(optimiser.parts, saved["optimiser"], strict=True):
        part.load_state_dict(state)
    return saved["done"]
