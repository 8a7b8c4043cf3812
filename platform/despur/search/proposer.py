"""Proposes configs with Optuna. A proposal is a pure function of what came before it.

Optuna's samplers keep random state that no storage saves. So each proposal gets a new sampler,
seeded by its number, and a new in-memory study of exactly the results that it may see.

To add a sampler:
1. Add its name to `sampler` in config/search_settings.py. If it learns from results, add it to
   `learns` too. The search then waits for results, and races seeds as it goes.
2. Return it from `Proposer._sampler`. A sequence such as Sobol's must take its seed from
   `search.seed`, and its place from the proposal's number.
3. Add it to the cases in tests/search/test_racing.py, and to docs/jobs.md.
"""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, assert_never

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState, create_trial

from despur.config import space as spaces
from despur.config.search_settings import SearchSettings
from despur.config.space import Choices, Space, Value, Values
from despur.metrics.evaluator import Floats
from despur.search.leaderboard import Observation
from despur.search.positions import Positions
from despur.search.selection import Proposal
from despur.streams import derive, stream

optuna.logging.set_verbosity(optuna.logging.ERROR)

# A sampler's cost grows with its history, so a long search shows it only the best and the latest.
_BEST, _LATEST = 25, 100
# Choosing a design costs the square of its size, so a longer start-up goes on at random.
_LARGEST_DESIGN = 128


def distributions(space: Space) -> dict[str, BaseDistribution]:
    converted: dict[str, BaseDistribution] = {}
    for key, dim in space.items():
        if isinstance(dim, Choices):
            converted[key] = CategoricalDistribution(dim.values)
        elif isinstance(dim.step, int):
            converted[key] = IntDistribution(int(dim.low), int(dim.high), dim.log, dim.step)
        else:
            converted[key] = FloatDistribution(dim.low, dim.high, dim.log, dim.step)
    return converted


class _Shared(dict[str, BaseDistribution]):
    def __deepcopy__(self, memo: object) -> "_Shared":
        # Optuna copies each trial that is added, which would otherwise cost more than sampling.
        return self


class _AdvisedSampler(RandomSampler):
    """Takes the config that the search's own model advises, and draws whatever that lacks."""

    def __init__(self, advised: Values, seed: int) -> None:
        super().__init__(seed)
        self._advised = advised

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        if param_name in self._advised:
            return self._advised[param_name]
        return super().sample_independent(study, trial, param_name, param_distribution)


class Proposer:
    def __init__(
        self,
        space: Space,
        defaults: Values,
        settings: SearchSettings,
        start: Sequence[Values] = (),
    ) -> None:
        """`start` are configs to try after the defaults. The sampler fills in what they lack."""
        self._space, self._defaults, self._settings = space, defaults, settings
        self._distributions, self._positions = distributions(space), Positions(space)
        self._grid = spaces.grid(space, defaults) if settings.sampler == "grid" else None
        held = {k: v for k, v in defaults.items() if space[k].holds(v)}
        self._first = [held, *(v for v in start if v != spaces.active(space, held))]
        self._proposed: set[tuple[tuple[str, Value], ...]] = set()
        self._counted = 0

    def propose(
        self,
        earlier: Sequence[Proposal],
        observations: Sequence[Observation],
        advised: Sequence[Values] = (),
    ) -> Values:
        """The next config, never one already proposed."""
        self._proposed.update(self._point(p.values) for p in earlier[self._counted :])
        trial = self._counted = len(earlier)
        if self._grid is not None:
            return next(filter(self._is_new, self._grid))

        informed = self._settings.learns and observations and trial >= self._settings.startup
        if self._settings.sampler == "kg" and trial < min(self._settings.startup, _LARGEST_DESIGN):
            advised = [self._next_in_design(earlier)]
        for attempt in range(100):
            seed = derive(self._settings.seed, "proposal", trial, attempt) % 2**32
            if self._settings.sampler == "kg":
                offer = advised[attempt] if attempt < len(advised) else {}
                study = optuna.create_study(sampler=_AdvisedSampler(offer, seed))
            elif informed and attempt < 3:
                study = self._informed(
                    seed, observations, earlier[observations[-1].proposal.trial + 1 :]
                )
            else:
                study = optuna.create_study(sampler=self._sampler(seed, informed=False))
            drawn = study.ask(self._distributions).params
            given = self._first[trial] if trial < len(self._first) and attempt == 0 else {}
            values = {k: given[k] if k in given else self._tidy(k, drawn[k]) for k in self._space}
            values = dict(spaces.active(self._space, values))
            if self._is_new(values):
                return values
        return next(filter(self._is_new, spaces.grid(self._space, self._defaults)))

    @cached_property
    def _design(self) -> Floats:
        size = min(self._settings.startup, _LARGEST_DESIGN)
        return self._positions.design(size, stream(self._settings.seed, "design"))

    def _next_in_design(self, earlier: Sequence[Proposal]) -> Values:
        """Its point furthest from those tried, which may be the defaults or given configs."""
        tried = self._positions.of([proposal.values for proposal in earlier])
        squares = (self._positions.distances(self._design, tried) ** 2).sum(axis=0)
        gaps = np.round(squares.min(axis=1, initial=np.inf), 9)
        return self._positions.config(self._design[gaps.argmax()])

    def _informed(
        self, seed: int, observations: Sequence[Observation], unseen: Sequence[Proposal]
    ) -> optuna.Study:
        # Samplers ignore failed trials, and would propose a diverging region again. So those are
        # told a little less than the worst score: much less would swamp a Gaussian process.
        worst = _below([observation.score for observation in observations])
        worst_ordinary = _below([observation.ordinary for observation in observations])
        excesses = [
            observation.excess for observation in observations if observation.excess is not None
        ]

        def score(observation: Observation) -> float:
            return worst if observation.score is None else observation.score

        older = sorted(observations[:-_LATEST], key=lambda x: (max(0, x.excess or 0), -score(x)))
        objectives = 2 if self._settings.two_objectives else 1
        study = optuna.create_study(
            directions=["maximize"] * objectives, sampler=self._sampler(seed, informed=True)
        )
        for observation in [*older[:_BEST], *observations[-_LATEST:]]:
            ordinary = worst_ordinary if observation.ordinary is None else observation.ordinary
            told = self._trial(observation.proposal, [score(observation), ordinary][:objectives])
            if excesses:
                excess = max(*excesses, 1e-9) if observation.excess is None else observation.excess
                told.set_constraint("cost", excess)
            study.add_trial(told)
        # Proposals inside the window count as running, which keeps the sampler from crowding them.
        study.add_trials(self._trial(proposal, None) for proposal in unseen)
        return study

    def _sampler(self, seed: int, *, informed: bool) -> BaseSampler:
        name = self._settings.sampler
        if name in ("kg", "random", "grid") or (self._settings.learns and not informed):
            return RandomSampler(seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ExperimentalWarning)
            group = bool(spaces.parents(self._space))
            tpe = TPESampler(seed=seed, n_startup_trials=1, group=group, multivariate=group or None)
            if name == "tpe":
                return tpe
            if name == "gp":
                # It covers the keys that every config has, and TPE the conditional ones.
                return GPSampler(seed=seed, n_startup_trials=1, independent_sampler=tpe)
        assert_never(name)

    def _trial(self, proposal: Proposal, values: list[float] | None) -> FrozenTrial:
        return create_trial(
            state=TrialState.RUNNING if values is None else TrialState.COMPLETE,
            values=values,
            params=dict(proposal.values),
            distributions=_Shared({key: self._distributions[key] for key in proposal.values}),
        )

    def _tidy(self, key: str, value: Value) -> Value:
        """Four digits are plenty for a setting, and are what a reader of the results can retype."""
        dimension = self._space[key]
        if isinstance(dimension, Choices) or not isinstance(value, float):
            return value
        short = spaces.tidy(value) if dimension.step else float(f"{value:.4g}")
        fine = dimension.step or dimension.high - dimension.low > abs(value) / 10
        return short if fine and dimension.holds(short) and value != self._defaults[key] else value

    def _point(self, values: Values) -> tuple[tuple[str, Value], ...]:
        return tuple((key, values[key]) for key in self._space if key in values)

    def _is_new(self, values: Values) -> bool:
        return self._point(values) not in self._proposed


def _below(scores: Sequence[float | None]) -> float:
    known = [score for score in scores if score is not None] or [0.0]
    return min(known) - max(0.1 * (max(known) - min(known)), 1e-6)
