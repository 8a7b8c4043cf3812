"""Trains one run in this process, without Ray."""

from collections.abc import Callable

import torch

from despur.errors import StudyError
from despur.study.attempt import Attempt
from despur.study.materials import Materials
from despur.study.orders import Order
from despur.study.records import Record


def train_here(
    order: Order, materials: Materials, device: torch.device, tell: Callable[[str], None]
) -> tuple[Record, bytes | None]:
    """The record, and the weights if the order keeps them. A run that ends badly is an error."""
    inputs = materials.inputs(order.config)
    attempt = Attempt(order, inputs.corpus, inputs.pretrained, device, smaller=inputs.smaller)
    while (report := attempt.advance(10)).record is None:
        if report.training:
            tell(f"{report.share_done:.0%} of the {report.training}'s training")
        else:
            loss = report.curves["loss/task"][-1][1]
            tell(f"{report.share_done:.0%} of the steps, task loss {loss:.3f}")
    if report.record.status != "ok":
        raise StudyError(f"the run {report.record.status}: {report.record.error}")
    return report.record, report.weights
