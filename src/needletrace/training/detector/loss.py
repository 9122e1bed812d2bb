"""What the detector is trained to get right."""

import torch
from torch import Tensor
from torch.nn import functional

from needletrace.detection.layout import CELLS, Map
from needletrace.training.detector.batches import Batch

_TIP_SIGMA_CELLS = 0.7
_SHAFT_WEIGHT = 80
_TISSUE_WEIGHT = 0.3
_BESIDE_SHAFT_CELLS = 4
_CLEAR_TIP_LOSS, _LOST_TIP_DISCOUNT = 3.5, 0.65


def detector_loss(maps: Tensor, turned: Tensor, batch: Batch) -> Tensor:
    """One loss for each sample of a batch."""
    cells = torch.arange(CELLS, device=maps.device)
    to_tip_x = batch["tip_cells"][:, 0, None, None] - cells
    to_tip_y = batch["tip_cells"][:, 1, None, None] - cells[:, None]
    closeness = (to_tip_x.square() + to_tip_y.square()).clamp(max=40) / (-2 * _TIP_SIGMA_CELLS**2)
    near_tip = closeness.exp()
    near_tip *= batch["has_needle"][:, None, None] / near_tip.sum((1, 2), keepdim=True)
    planes = maps.float().contiguous().unbind(1)

    # One softmax over every cell and "no needle", whose logit is 0.
    total = functional.softplus(planes[Map.TIP].logsumexp((1, 2)))
    tip = total - (near_tip * planes[Map.TIP]).sum((1, 2))
    # Some painted needles are lost in clutter. At full weight they would teach doubt of them all.
    chance = (_CLEAR_TIP_LOSS - tip.detach()).clamp(max=0).mul(0.5).exp()
    tip = tip * (1 - _LOST_TIP_DISCOUNT * (1 - chance) * batch["has_needle"] * batch["tip_shows"])
    # A clear needle outbids any false alarm, so the tissue away from it is also judged alone.
    reach = _BESIDE_SHAFT_CELLS
    is_near = functional.max_pool2d(batch["shaft"], 2 * reach + 1, 1, reach) > 0
    alarm = functional.softplus(planes[Map.TIP].masked_fill(is_near, -30).logsumexp((1, 2)))
    tip = tip + _TISSUE_WEIGHT * alarm * batch["has_needle"] * (1 - batch["has_rival"])
    shaft = _surprise(planes[Map.SHAFT], batch["shaft"]).mean((1, 2))

    # A two-dimensional Laplace likelihood, so that the network also learns its own precision.
    miss = (planes[Map.OFFSET_X] - to_tip_x).square() + (planes[Map.OFFSET_Y] - to_tip_y).square()
    log_error = planes[Map.LOG_ERROR].clamp(-3, 3)
    offset = 2 * (miss + 1e-4).sqrt() * (-log_error).exp() + 2 * log_error
    offset = offset * batch["tip_shows"][:, None, None]

    heading_x, heading_y = batch["heading"][..., None, None].unbind(1)
    heading = (planes[Map.HEADING_X] - heading_x).abs() + (planes[Map.HEADING_Y] - heading_y).abs()
    shows = _surprise(planes[Map.TIP_SHOWS], batch["tip_shows"][:, None, None].expand_as(miss))
    at_tip = (near_tip * (0.25 * offset + 0.5 * heading + 0.5 * shows)).sum((1, 2))
    on_shaft = (batch["shaft"] * heading).sum((1, 2)) / 200
    way_up = _surprise(turned.float(), batch["turned"])
    return tip + at_tip + on_shaft + _SHAFT_WEIGHT * shaft + 0.5 * way_up


def pupil_loss(maps: Tensor, teacher_maps: Tensor) -> Tensor:
    """How far each sample's odds for the tip are from those of a larger network."""
    own, taught = (
        functional.pad(each[:, Map.TIP].float().flatten(1), (0, 1)).log_softmax(1)
        for each in (maps, teacher_maps.detach())
    )
    return (taught.exp() * (taught - own)).sum(1)


def _surprise(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
