"""A stage and the term that reads it, written as training/stages.py says."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

from despur import plugins
from despur.hashing import digest
from despur.runner import attempt, stages
from despur.runner.events import StageDone
from despur.runner.executor import RunSpec, Work
from despur.settings import Settings
from despur.storage.records import RunKey
from despur.terms.base import Term
from despur.training import timing
from despur.training.config import ID_VERSION
from despur.training.inputs import RunInputs
from despur.training.stages import Stage
from support.runs import CPU, make_config, random_corpus, random_pretrained

INPUTS = RunInputs(random_corpus(8), random_pretrained(num_hidden_layers=1))
NAME = "row lengths"


@dataclass(frozen=True)
class RowLengths(Stage):
    @property
    def key(self):
        model, train = self.inputs.pretrained.fingerprint, self.inputs.corpus.train.fingerprint
        return digest([ID_VERSION, NAME, model, self.config.model.max_length, train])

    def finish(self, run, device):
        return {"lengths": np.diff(self.inputs.corpus.train.tokens.offsets).astype(np.float32)}

    def stand_in(self):
        return {"lengths": np.ones(len(self.inputs.corpus.train.tokens), np.float32)}

    def seconds(self, device):
        return timing.seconds_of(lambda: self.finish(None, device))


class ByLength(Term):
    settings_type = Settings
    needs = frozenset({"row_lengths"})

    def row_weights(self, step):
        weights_n = torch.tensor(self.context.artifacts[NAME]["lengths"][step.batch.rows_n])
        self.context.log("weight", weights_n.mean())
        return weights_n


@pytest.fixture
def config(monkeypatch):
    shipped = stages.stages_of

    def stages_of(spec, inputs):
        if "row_lengths" not in spec.config.needs():
            return shipped(spec, inputs)
        return [RowLengths(NAME, spec.config, spec.key.seed, inputs), *shipped(spec, inputs)]

    monkeypatch.setattr(stages, "stages_of", stages_of)
    monkeypatch.setattr(attempt, "stages_of", stages_of)
    monkeypatch.setattr(plugins, "load", lambda kind, name: ByLength)
    return make_config({"by_length": {}}, steps=1, batch_size=8)


def carried_out(config, seed, artifacts):
    """What the run made for others, and the mean weight that its term gave the rows."""
    work = Work(RunSpec(RunKey("id", seed), config), INPUTS, artifacts=artifacts)
    under_way, made = attempt.Attempt(work, CPU), {}
    while isinstance(report := under_way.advance(60), StageDone):
        made[report.key] = report.artifact
    assert report.record.status == "ok", report.record.error
    return made, report.record.curves["by_length/weight"][0][1]


def test_a_term_reads_the_arrays_of_a_stage_that_all_seeds_share(config):
    mean_length = len(INPUTS.corpus.train.tokens.ids) / 8
    made, weight = carried_out(config, 0, {})
    assert (len(made), weight) == (1, mean_length)
    assert carried_out(config, 1, made) == ({}, mean_length)


def test_training_is_rehearsed_on_the_stand_in(config):
    _, training = stages.stages_on_stand_ins(config, INPUTS)
    run = training.start(CPU)
    run.advance()
    assert run.logbook.curves["by_length/weight"][0][1] == 1
