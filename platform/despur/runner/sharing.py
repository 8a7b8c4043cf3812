"""Which of a job's runs can share their training, since they differ only in a refitted head."""

from functools import cached_property

from despur.config.job import Job
from despur.hashing import digest
from despur.runner.inputs import InputLoader
from despur.runner.preflight import first_config
from despur.training.config import Config


class Sharing:
    def __init__(self, job: Job, loader: InputLoader) -> None:
        self._job, self._loader = job, loader

    def key(self, config: Config, seed: int) -> str | None:
        """None if no other run could need this training, so that it isn't worth storing."""
        trained, train = config.until_refit(), config.train
        if not train.leaves_untouched and set(trained.method) not in self._refitted:
            return None
        # Without training or terms, nothing is left to chance.
        chance = seed if trained.method or not train.leaves_untouched else None
        curves = [train.eval_every, train.log_every]
        return "trained-" + digest([self._loader.config_id(trained), chance, curves])

    @cached_property
    def _refitted(self) -> list[set[str]]:
        """The terms of each training whose head some arm refits."""
        configs = (first_config(self._job, self._job.conditions[0], arm) for arm in self._job.arms)
        return [set(config.until_refit().method) for config in configs if config.refits()]
