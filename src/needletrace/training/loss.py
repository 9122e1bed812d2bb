"""What the detector is trained to get right."""

import torch
from torch import Tensor
from torch.nn import functional

from needletrace.detection.layout import CELLS, Map
from needletrace.training.batches import Batch

_TIP_SIGMA_CELLS = 0.7
_SHAFT_WEIGHT = 80


def detector_loss(maps: Tensor, upside_down: Tensor, batch: Batch) -> Tensor:
    """The mean loss of a batch."""
    cells = torch.arange(CELLS)
    to_tip_x = batch["tip_cells"][:, 0, None, None] - cells
    to_tip_y = batch["tip_cells"][:, 1, None, None] - cells[:, None]
    closeness = (to_tip_x.square() + to_tip_y.square()).clamp(max=40) / (-2 * _TIP_SIGMA_CELLS**2)
    near_tip = closeness.exp()
    near_tip *= batch["has_needle"][:, None, None] / near_tip.sum((1, 2), keepdim=True)
    planes = maps.float().contiguous().unbind(1)

    # One softmax over every cell and "no needle", whose logit is 0.
    total = functional.softplus(planes[Map.TIP].logsumexp((1, 2)))
    tip = total - (near_tip * planes[Map.TIP]).sum((1, 2))
    shaft = functional.binary_cross_entropy_with_logits(planes[Map.SHAFT], batch["shaft"])

    # A two-dimensional Laplace likelihood, so that the network also learns its own precision.
    miss = (planes[Map.OFFSET_X] - to_tip_x).square() + (planes[Map.OFFSET_Y] - to_tip_y).square()
    log_error = planes[Map.LOG_ERROR].clamp(-3, 3)
    offset = 2 * (miss + 1e-4).sqrt() * (-log_error).exp() + 2 * log_error
    offset = offset * batch["tip_shows"][:, None, None]

    heading_x, heading_y = batch["heading"][..., None, None].unbind(1)
    heading = (planes[Map.HEADING_X] - heading_x).abs() + (planes[Map.HEADING_Y] - heading_y).abs()
    shows = functional.binary_cross_entropy_with_logits(
        planes[Map.TIP_SHOWS], batch["tip_shows"][:, None, None].expand_as(miss), reduction="none"
    )
    at_tip = (near_tip * (0.25 * offset + 0.5 * heading + 0.5 * shows)).sum((1, 2))
    on_shaft = (batch["shaft"] * heading).sum((1, 2)) / 200
    way_up = functional.binary_cross_entropy_with_logits(upside_down.float(), batch["upside_down"])
    return (tip + at_tip + on_shaft).mean() + _SHAFT_WEIGHT * shaft + 0.5 * way_up
