"""Decides how much of a GPU a run gets, from what runs like it took or lacked."""

from dataclasses import replace

from despur.runner.executor import Allocation, Request, RunSpec
from despur.training.config import Config

_MARGIN = 1.25
"""Another seed's longest batch may need more."""
_SHARES = (0.25, 0.5)
"""Only two sizes, since a worker that changes size must start anew."""


class Allocator:
    def __init__(self, usual: Request) -> None:
        self._usual = usual
        self._peaks: dict[str, float] = {}
        self._grown: dict[str, Allocation] = {}
        """By config id, since a config's seeds need alike."""

    def allocation(self, spec: RunSpec) -> Allocation:
        if spec.key.config_id in self._grown:
            return self._grown[spec.key.config_id]
        needed = _MARGIN * self._peaks.get(_footprint(spec.config), 1)
        fitting = (share for share in _SHARES if needed <= share <= self._usual.gpus)
        return Allocation(replace(self._usual, gpus=next(fitting, self._usual.gpus)))

    def measured(self, config: Config, share: float) -> None:
        """`share` is how much of its card's memory a run took at most."""
        footprint = _footprint(config)
        self._peaks[footprint] = max(share, self._peaks.get(footprint, 0))

    def grow(self, spec: RunSpec, too_small: Allocation) -> Allocation | None:
        """Doubles the share of the GPU, then trades time for memory. None if nothing is left."""
        config_id, request = spec.key.config_id, too_small.request
        # Another seed may have made it grow already.
        if self._grown.get(config_id, too_small) == too_small:
            if 0 < request.gpus < 1:
                self._grown[config_id] = Allocation(replace(request, gpus=min(1, 2 * request.gpus)))
            elif not too_small.recompute:
                self._grown[config_id] = Allocation(request, recompute=True)
            else:
                return None
        return self._grown[config_id]


def _footprint(config: Config) -> str:
    """Rates and weights take no memory, so only the other settings count."""
    terms = config.until_refit().method
    parts = [config.model, config.train, *terms.values()]
    sizes = [[v for v in vars(part).values() if not isinstance(v, float)] for part in parts]
    return repr([config.task, sorted(terms), sizes])
