"""A job's `search` keys, the budget that they give an arm, and its `confirm_seeds`."""

import math
from dataclasses import dataclass
from typing import Literal

from despur.config.space import MAX_GRID
from despur.errors import how_many
from despur.settings import Settings, setting

DEFAULT_CONFIGS = 16
# The share of a budget in runs that is kept for the final, if few seeds were raced before it.
_FINAL_SHARE, _LONG_FINAL_SHARE = 0.2, 0.4
_FIRST_WINDOW, _LAST_WINDOW, _TURNS_PER_WINDOW = 2, 4, 8

ConfirmSeeds = int | Literal["auto"]
AUTO_SEED_COUNTS = (5, 8, 11, 15)


def seed_counts(given: ConfirmSeeds) -> tuple[int, ...]:
    """How many confirm seeds an arm has at each test. Only open arms go on to the next."""
    return AUTO_SEED_COUNTS if given == "auto" else (given,)


@dataclass(frozen=True, kw_only=True)
class SearchSettings(Settings):
    sampler: Literal["kg", "tpe", "gp", "random", "grid"] = setting(
        "kg", "How configs are proposed."
    )
    racing: bool | None = setting(
        None, "Give seeds only to configs that could still win; true, but for a grid."
    )
    min_seeds: int | None = setting(
        None, "Seeds that a winner needs; the job's `seeds` if given, else 1.", scope="free", ge=1
    )
    runs: int | None = setting(None, "Search runs per arm and condition.", scope="free", ge=1)
    configs: int | None = setting(
        None, "Configs per arm and condition.", scope="free", ge=1, le=MAX_GRID
    )
    hours: float | None = setting(
        None, "Hours of training per arm and condition.", scope="free", gt=0, le=1e6
    )
    window: int | None = setting(
        None, "Turn n sees the results up to n − window; from 2 to 4.", scope="free", ge=1
    )
    startup: int = setting(6, "The first proposals, which no result guides.", ge=1)
    seed: int = setting(0, "The sampler's seed.", ge=0)
    halving: bool = setting(False, "Stop a config's first run early if it is behind.")
    grace: float = setting(0.25, "The share of a run before it may be stopped.", ge=0.01, lt=1)
    ordinary: str | None = setting(None, "A second dev SPLIT/METRIC, in which cost is measured.")
    max_cost: float | None = setting(
        None, "Points of `ordinary` that a winner may lose against the baseline.", ge=0, le=100
    )
    start_from: str | None = setting(
        None, "A study whose best configs are tried first.", scope="free"
    )

    def __post_init__(self) -> None:
        if self.racing is None:
            object.__setattr__(self, "racing", self.halving or self.sampler != "grid")
        if self.halving and not self.racing:
            raise ValueError("`halving` needs `racing`; without it every config gets every seed")
        if self.sampler == "grid" and (self.hours or self.start_from):
            raise ValueError("a grid is trained whole, so it takes no `hours` and no `start_from`")

    @property
    def learns(self) -> bool:
        return self.sampler in ("kg", "tpe", "gp")

    @property
    def two_objectives(self) -> bool:
        """Under a constraint the second metric is a limit, and no objective."""
        return self.ordinary is not None and self.max_cost is None

    def seeds_to_win(self, seeds: int) -> int:
        """A cost or a trade-off is judged by means, and those need every seed."""
        if not self.racing or self.ordinary is not None or self.max_cost is not None:
            return seeds
        return min(seeds, self.min_seeds or seeds)

    @property
    def widest_window(self) -> int:
        return self.window or _LAST_WINDOW

    def sees(self, turn: int) -> int:
        """How many of the first turns must have all their results before this one is decided."""
        if self.hours or (turn >= self.startup and (self.learns or self.halving)):
            return max(0, turn - self._window_at(turn) + 1)
        return 0

    def _window_at(self, turn: int) -> int:
        """Deciding without the latest results costs most while there are few others."""
        if self.window or self.sampler != "kg":
            return self.widest_window
        return min(_LAST_WINDOW, max(_FIRST_WINDOW, turn // _TURNS_PER_WINDOW))


@dataclass(frozen=True)
class Budget:
    """What one arm's search may spend in one condition. It ends at the first limit it meets."""

    settings: SearchSettings
    seeds: int
    size: float
    """How many configs the space holds."""
    factor: float = 1

    @property
    def seeds_to_win(self) -> int:
        return self.settings.seeds_to_win(self.seeds)

    @property
    def most_seeds(self) -> int:
        return min(self.seeds, self.runs or self.seeds)

    @property
    def runs(self) -> int | None:
        given = self.settings.runs
        if self.settings.racing and self._is_default:
            given = DEFAULT_CONFIGS * self.seeds
        return given and max(self.seeds_to_win, round(given * self.factor))

    @property
    def hours(self) -> float | None:
        return self.settings.hours and self.settings.hours * self.factor

    @property
    def configs(self) -> int:
        if self.seeds == 0:
            return 1
        given = self.settings.configs
        if not self.settings.racing and self._is_default:
            given = DEFAULT_CONFIGS
        limit = min(self.size, MAX_GRID, round(given * self.factor) if given else math.inf)
        if self.runs and self.settings.racing:
            limit = min(limit, self.runs - self.kept_for_final(self.runs))
        elif self.runs:
            limit = min(limit, self.runs // self.seeds)
        return max(1, int(limit))

    def most_runs(self, seconds_per_run: float | None = None) -> int:
        """Racing may take fewer. Hours count only if a run's time is given."""
        return int(min(self.configs * self.seeds, self.run_limit(seconds_per_run)))

    def run_limit(self, seconds_per_run: float | None) -> float:
        if not (self.hours and seconds_per_run):
            return self.runs or math.inf
        affordable = 3600 * self.hours // seconds_per_run
        return min(self.runs or math.inf, max(self.seeds_to_win, affordable))

    def kept_for_final(self, runs: float) -> int:
        """No config is proposed once only this many runs are left."""
        settings, needed = self.settings, self.seeds_to_win
        if not settings.racing or settings.sampler == "grid" or runs == math.inf:
            return needed - 1
        # The knowledge gradient has weighed further seeds against new configs all along.
        if self.seeds == 1 or (settings.sampler == "kg" and needed == 1):
            return 0
        long = settings.two_objectives or not settings.learns
        return max(needed - 1, round((_LONG_FINAL_SHARE if long else _FINAL_SHARE) * runs))

    def side_by_side(self) -> int:
        """How many runs can always train at once, until the final."""
        settings = self.settings
        waits = settings.learns or settings.halving or settings.hours
        configs = min(self.configs, settings.widest_window) if waits else self.configs
        return max(configs, self.seeds) if settings.racing else configs * max(1, self.seeds)

    @property
    def raced(self) -> bool:
        return bool(self.settings.racing) and self.configs > 1

    def describe(self) -> str:
        if self.hours and self.configs > 1:
            text = f"up to {self.hours:g} h of training"
        elif self.raced and self.runs and self.configs < self.size:
            text = f"up to {self.configs} configs"
        else:
            text = how_many(self.configs, "config")
        return f"{text}, raced" if self.raced else text

    @property
    def _is_default(self) -> bool:
        settings = self.settings
        return settings.sampler != "grid" and not (
            settings.runs or settings.configs or settings.hours
        )
