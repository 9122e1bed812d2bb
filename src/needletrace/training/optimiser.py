"""Muon for the inner layers and AdamW for the rest: far fewer steps than AdamW alone needs."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode


def has_bfloat16(device_type: str) -> bool:
    """It nearly doubles the speed where the processor has it, and crawls elsewhere."""
    return device_type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)


class _InFloat32(TorchFunctionMode):
    """torch's Muon has no option to work in anything but bfloat16."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        options = dict(kwargs or {})
        if options.get("dtype") is torch.bfloat16:
            options["dtype"] = torch.float32
        return func(*args, **options)


class Optimiser:
    """Steps a model at a share of the full learning rate."""

    def __init__(self, model: nn.Module, rate: float, weight_decay: float) -> None:
        self._rate = rate
        inner = [p for p in model.parameters() if p.ndim > 1 and min(p.shape[:2]) >= 16]
        rest = [p for p in model.parameters() if all(p is not other for other in inner)]
        # torch's Muon takes matrices only, so it is given flat views of the kernels' own memory.
        self._kernels = [(kernel, _as_matrix(kernel.detach())) for kernel in inner]
        self.parts: list[torch.optim.Optimizer] = [
            torch.optim.Muon(
                [matrix for _, matrix in self._kernels],
                weight_decay=weight_decay,
                adjust_lr_fn="match_rms_adamw",
            ),
            torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0.01),
        ]
        self._model = model

    def step(self, loss: torch.Tensor, rate_share: float) -> None:
        self._model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._model.parameters(), 10)
        for kernel, matrix in self._kernels:
            assert kernel.grad is not None
            matrix.grad = _as_matrix(kernel.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = self._rate * rate_share
            with nullcontext() if has_bfloat16(loss.device.type) else _InFloat32():
                part.step()


def _as_matrix(kernel: torch.Tensor) -> torch.Tensor:
    """A view of a matrix or a channels-last kernel, with a row for each output."""
    return kernel.movedim(1, -1).view(len(kernel), -1)
