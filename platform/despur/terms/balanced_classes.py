"""A control: gives every class an equal say in training, whatever its size.

A row is drawn, or its loss weighted, in proportion to 1 / the size of its class. This mostly moves
the threshold between the classes, so a method that removes a shortcut should do better.
"""

from despur.terms.auxiliary.balancing import Balancing, BalancingSettings
from despur.terms.base import Context


class BalancedClasses(Balancing):
    needs = frozenset({"class_labels"})

    def __init__(self, settings: BalancingSettings, context: Context) -> None:
        assert context.train_labels is not None
        super().__init__(settings, context, context.train_labels)


TERM = BalancedClasses
