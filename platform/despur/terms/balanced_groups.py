"""Gives every group an equal say in training, so that the attribute no longer tells the label.

A row is drawn, or its loss weighted, in proportion to 1 / the size of its group (Idrissi et al.
2022). The weights have a mean of 1 over `train`.
"""

from despur.terms.auxiliary.balancing import Balancing, BalancingSettings
from despur.terms.base import Context


class BalancedGroups(Balancing):
    needs = frozenset({"class_labels", "train_groups"})

    def __init__(self, settings: BalancingSettings, context: Context) -> None:
        super().__init__(settings, context, context.train_groups)


TERM = BalancedGroups
