"""For `resources.gpus: auto`: gives a run a share of a card, once one like it has been measured."""

from dataclasses import replace

from despur.runner.executor import Request
from despur.training.config import Config

_MARGIN = 1.25
"""Another seed's longest batch may need more."""
_SHARES = (0.25, 0.5)
"""Only two sizes, since a worker that changes size must start anew."""


class CardShares:
    def __init__(self, whole: Request) -> None:
        self._whole = whole
        self._peaks: dict[str, float] = {}

    def request(self, config: Config) -> Request:
        needed = _MARGIN * self._peaks.get(_footprint(config), 1)
        fitting = (share for share in _SHARES if needed <= share <= self._whole.gpus)
        return replace(self._whole, gpus=next(fitting, self._whole.gpus))

    def measured(self, config: Config, share: float) -> None:
        kind = _footprint(config)
        self._peaks[kind] = max(share, self._peaks.get(kind, 0))


def _footprint(config: Config) -> str:
    """Rates and weights take no memory, so only the other settings count."""
    parts = [config.model, config.train, *config.until_refit().method.values()]
    sizes = [[v for v in vars(part).values() if not isinstance(v, float)] for part in parts]
    return repr([config.task, sorted(config.until_refit().method), sizes])
