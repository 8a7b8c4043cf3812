"""The stages that put rows through a model's frozen layers, once for all seeds and configs.

A split is cut into shards, so that several workers can share the pass. Where the cuts fall depends
on the split alone, so a row's states don't depend on who computed them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch

from despur.data.batches import BUDGET, by_length
from despur.data.frozen_states import FrozenStates
from despur.data.parts import some_rows
from despur.data.tokens import Integers, Tokens, offsets_of, ranges
from despur.hashing import digest
from despur.models import hardware
from despur.models.freezing import Freezing
from despur.training import timing
from despur.training.building import freezing_of, frozen_model, is_packed
from despur.training.config import Config
from despur.training.corpus import EDITS, Corpus, EncodedSplit
from despur.training.inputs import Artifact, RunInputs
from despur.training.loop import Run
from despur.training.stages import Retention, Stage

_SHARD_TOKENS, _MOST_SHARDS = 32_768, 64
_ROLES = ("train", "aux", "dev", "test")


@dataclass(frozen=True)
class FrozenShard(Stage):
    split_name: str
    rows: range
    freezing: Freezing

    retention = Retention.RESIDENT
    is_shard = True

    @cached_property
    def key(self) -> str:
        freezing, length = self.freezing, self.config.model.max_length
        packed = is_packed(self.config.train, freezing)
        model = [freezing.pretrained.fingerprint, freezing.fixed_layers, packed]
        rows = [self._split.fingerprint, length, self.rows.start, self.rows.stop]
        return "frozen-" + digest([model, rows, self._precision])

    @property
    def size(self) -> int:
        return int(self._offsets[-1] - self._offsets[0])

    def finish(self, run: Run | None, device: torch.device) -> Artifact:
        corpus, freezing = self.inputs.corpus, self.freezing
        numbers_n = np.arange(len(self._split.tokens))
        inside_n = (self.rows.start <= numbers_n) & (numbers_n < self.rows.stop)
        tokens = some_rows(self._split.tokens, inside_n)
        counts_n = _state_counts(self._offsets, self.config, freezing)
        offsets = offsets_of(counts_n)
        model = frozen_model(self.config.train, corpus, freezing, device)
        states_td = np.empty((offsets[-1], model.width), np.float32)
        with model.evaluating(self._precision):
            for batch in by_length(tokens, BUDGET[device.type], device):
                places_t = ranges(offsets[batch.rows_n], counts_n[batch.rows_n])
                states_td[places_t] = model.frozen_output(batch).cpu().numpy()
        return {"states": states_td}

    def hand_on(self, artifact: Artifact) -> RunInputs:
        corpus, tokens = self.inputs.corpus, self._split.tokens
        shards = (*self.inputs.frozen_shards, artifact["states"])
        if self.rows.stop < len(tokens):
            return replace(self.inputs, frozen_shards=shards)
        frozen = FrozenStates.of(shards, _state_counts(tokens.offsets, self.config, self.freezing))
        split = replace(self._split, tokens=replace(tokens, frozen=frozen))
        corpus = replace(corpus, splits={**corpus.splits, self.split_name: split})
        return replace(self.inputs, corpus=corpus, frozen_shards=())

    def stand_in(self) -> Artifact:
        """One state for every place, which takes no memory."""
        count = int(_state_counts(self._offsets, self.config, self.freezing).sum())
        width = self.freezing.pretrained.width
        state_d = np.random.default_rng(0).standard_normal(width, np.float32)
        return {"states": np.broadcast_to(state_d, (count, width))}

    def seconds(self, device: torch.device) -> float:
        sample = replace(self, rows=self.rows[: timing.SAMPLE_ROWS])
        sample.start(device)
        return timing.seconds_of(lambda: sample.finish(None, device)) * self.size / sample.size

    @property
    def _split(self) -> EncodedSplit:
        return self.inputs.corpus.splits[self.split_name]

    @property
    def _offsets(self) -> Integers:
        return self._split.tokens.offsets[self.rows.start : self.rows.stop + 1]

    @property
    def _precision(self) -> hardware.Precision | None:
        return self.config.train.precision_for(self._split.role)


def frozen_shards(config: Config, seed: int, inputs: RunInputs) -> list[FrozenShard]:
    """Of the splits that fit within the bound, `train` first. The others are computed as needed."""
    corpus = inputs.corpus
    freezing = freezing_of(config.train, inputs.pretrained, config.model.lora)
    if not freezing.fixed_layers or not corpus.target.whole_rows:
        return []
    if config.train.leaves_untouched and not freezing.top_layers:
        return []
    shards, room, read = [], config.train.frozen_cache_gb * 1e9, _splits_read(corpus, config)
    for name in sorted(corpus.splits, key=lambda name: _ROLES.index(corpus.splits[name].role)):
        split = corpus.splits[name]
        states = int(_state_counts(split.tokens.offsets, config, freezing).sum())
        size = 4 * inputs.pretrained.width * states
        if size > room:
            continue
        room -= size
        if name in read:
            shards += [
                FrozenShard("frozen layers", config, seed, inputs, name, range(*ends), freezing)
                for ends in pairwise(_cuts(split.tokens))
            ]
    return shards


def _splits_read(corpus: Corpus, config: Config) -> set[str | None]:
    read: set[str | None] = {
        n for n, split in corpus.splits.items() if split.role in ("dev", "test")
    }
    if config.train.leaves_untouched:
        return read
    by_need = {
        "aux": corpus.aux_name,
        "swaps": corpus.copy_name,
        "pairs": corpus.train_name + EDITS,
    }
    needed = {name for need, name in by_need.items() if need in config.needs()}
    return read | {corpus.train_name} | needed


def _state_counts(offsets: Integers, config: Config, freezing: Freezing) -> Integers:
    """How many states each row has. The fast path's head needs only that of [CLS]."""
    lengths_n = np.diff(offsets)
    if is_packed(config.train, freezing) and not freezing.top_layers:
        return np.ones_like(lengths_n)
    return lengths_n


def _cuts(tokens: Tokens) -> list[int]:
    count = min(_MOST_SHARDS, -(-len(tokens.ids) // _SHARD_TOKENS))
    ends = np.linspace(0, len(tokens.ids), count + 1)
    return sorted(set(tokens.offsets.searchsorted(ends).tolist()))
