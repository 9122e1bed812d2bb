"""Trains the 2D detector from nothing but simulation and needle-free backgrounds."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from needletrace.core.arrays import Array
from needletrace.formats.output import replacing
from needletrace.simulation.backgrounds import Background
from needletrace.simulation.dice import Dice
from needletrace.training.batches import Batch, make_batch
from needletrace.training.export import from_onnx, to_onnx, with_norms
from needletrace.training.hard_samples import simulate_hard_sample
from needletrace.training.harsh import spoil
from needletrace.training.loss import detector_loss
from needletrace.training.network import INPUTS, Detector
from needletrace.training.optimiser import Optimiser
from needletrace.training.pool import SHARD_SIZE, Pool
from needletrace.training.quantising import CALIBRATION_SAMPLES, quantised
from needletrace.training.samples import simulate_sample
from needletrace.training.scanners import on_another_scanner

STEPS = 58_000
# A first round on plain scenes takes this many of the steps, and one on hard scenes the rest.
PLAIN_STEPS = 24_000
BATCH_SIZE = 32
_WEIGHT_DECAY = 0.08
_WARM_UP_STEPS = 100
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


@dataclass(frozen=True)
class _Round:
    """One fall of the learning rate, on one kind of sample."""

    steps: int
    rate: float
    cool_down_share: float
    pool: Pool
    vary: Callable[[Dice, Array, int], Array]
    """Changes a stored sample for one step."""


def train_detector(recipe: Recipe, work: Path, progress: Progress) -> bytes:
    """The trained detector as ONNX. Takes up from the last checkpoints under `work`, if any."""
    first, pool = plain_round(recipe, work, progress), hard_pool(recipe, work)
    stored, samples = first.read_bytes(), [pool.sample(number) for number in range(SHARD_SIZE)]
    if recipe.steps > PLAIN_STEPS:
        batch = make_batch(Dice(recipe.seed), samples)
        model = with_norms(from_onnx(stored), [batch[name] for name in INPUTS])
        hard = _Round(recipe.steps - PLAIN_STEPS, 2.5e-3, 0.9, pool, vary_hard)
        stored = _train(
            model, hard, recipe.seed, lambda done: progress(PLAIN_STEPS + done, recipe.steps)
        )
    return quantised(stored, samples[:CALIBRATION_SAMPLES])


def plain_round(recipe: Recipe, work: Path, progress: Progress) -> Path:
    """The file of the detector as it is after the first round."""
    folder, steps = work / recipe.fingerprint(), min(recipe.steps, PLAIN_STEPS)
    path = folder / f"plain-{steps}.onnx"
    if not path.exists():
        pool = Pool(folder / "plain", partial(simulate_sample, recipe.seed, recipe.backgrounds))
        torch.manual_seed(recipe.seed)
        plain = _Round(steps, 4e-3, 0.6, pool, _vary_plain)
        stored = _train(Detector(), plain, recipe.seed, lambda done: progress(done, recipe.steps))
        with replacing(path) as draft:
            draft.write_bytes(stored)
        shutil.rmtree(pool.folder)
    return path


def hard_pool(recipe: Recipe, work: Path) -> Pool:
    simulate = partial(simulate_hard_sample, recipe.seed, recipe.backgrounds)
    return Pool(work / recipe.fingerprint() / "hard", simulate)


def _vary_plain(dice: Dice, sample: Array, step: int) -> Array:
    return spoil(dice, sample) if step >= _SPOIL_FROM_STEP else sample


def vary_hard(dice: Dice, sample: Array, _step: int = 0) -> Array:
    return spoil(dice, on_another_scanner(dice, sample))


def _train(model: Detector, lesson: _Round, seed: int, progress: Callable[[int], None]) -> bytes:
    model = on_best_device(model)
    optimiser = Optimiser(model, lesson.rate, _WEIGHT_DECAY)
    checkpoint = lesson.pool.folder / f"checkpoint-{lesson.steps}.pt"
    done = _restore(checkpoint, model, optimiser) if checkpoint.exists() else 0
    for step in range(done, lesson.steps):
        dice = Dice(seed, step, 1)
        # The pool grows as training goes, so that it starts at once and always has news.
        available = SHARD_SIZE + step * BATCH_SIZE // _USES_PER_SAMPLE
        samples = lesson.pool.draw(dice, BATCH_SIZE, available)
        batch = make_batch(dice, [lesson.vary(dice, sample, step) for sample in samples])
        share = rate_share(step, lesson.steps, lesson.cool_down_share)
        optimiser.step(batch_loss(model, batch), share)
        if (step + 1) % _CHECKPOINT_EVERY == 0:
            _save(checkpoint, model, optimiser, step + 1)
        progress(step + 1)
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
    inputs = (batch[name].to(device, memory_format=torch.channels_last) for name in INPUTS)
    with quick_precision(device.type):
        maps, upside_down = model(*inputs)
    return detector_loss(maps.cpu(), upside_down.cpu(), batch)


def rate_share(step: int, steps: int, cool_down_share: float = 0.6) -> float:
    """A short warm-up, a plateau and a long, straight fall to nothing."""
    warm_up_steps = min(_WARM_UP_STEPS, steps / 10)
    return min((step + 1) / warm_up_steps, 1, (steps - step) / (cool_down_share * steps))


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
