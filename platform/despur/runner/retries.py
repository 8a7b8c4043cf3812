"""Tells a lost worker from a bad config, and decides what a run gets on its next attempt."""

from collections import Counter

from despur.runner.executor import Lost, Request
from despur.storage.records import RunKey

_MAX_LOSSES = 5
# A run could be what takes its node down, so even those losses have an end.
_MAX_NODE_LOSSES = 50


class Retries:
    def __init__(self) -> None:
        self._grown: dict[str, tuple[Request, bool]] = {}
        self._losses: Counter[RunKey] = Counter()
        self._node_losses: Counter[RunKey] = Counter()

    def allowance(self, key: RunKey, usual: Request) -> tuple[Request, bool]:
        """The run's resources, and whether it recomputes activations. A config's seeds share it."""
        return self._grown.get(key.config_id, (usual, False))

    def after_out_of_memory(self, key: RunKey, had: Request, recomputed: bool) -> bool:
        """Doubles the share of the GPU, then trades time for memory. False if nothing is left."""
        if self.allowance(key, had) == (had, recomputed):
            if 0 < had.gpus < 1:
                self._grown[key.config_id] = (Request(had.cpus, min(1, 2 * had.gpus)), False)
            elif not recomputed:
                self._grown[key.config_id] = (had, True)
            else:
                return False
        return True

    def after_loss(self, key: RunKey, loss: Lost) -> bool:
        """False once the run has lost too many workers since its last checkpoint."""
        (self._node_losses if loss.with_node else self._losses)[key] += 1
        return self._losses[key] < _MAX_LOSSES and self._node_losses[key] < _MAX_NODE_LOSSES

    def losses(self, key: RunKey) -> int:
        return self._losses[key] + self._node_losses[key]

    def after_progress(self, key: RunKey) -> None:
        self._losses.pop(key, None)
        self._node_losses.pop(key, None)
