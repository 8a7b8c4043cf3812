"""The stages that put rows through a model's frozen layers, once for all seeds and configs.

A split is cut into shards, so that several workers can share the pass. Where the cuts fall depends
on the split alone, so a row's states don't depend on who computed them.
"""

from collections.abc import Mapping, Sequence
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
from despur.models.pretrained import Pretrained
from despur.training.building import build_model, freezing_of, is_packed
from despur.training.config import Config
from despur.training.corpus import Corpus
from despur.training.loop import Run
from despur.training.stages import Artifact, Stage

PREFIX = "frozen-"
_SHARD_TOKENS, _MOST_SHARDS = 32_768, 64


@dataclass(frozen=True)
class FrozenShard(Stage):
    split: str
    rows: range
    config: Config
    corpus: Corpus
    freezing: Freezing

    name = "frozen layers"

    @cached_property
    def key(self) -> str:
        freezing, split = self.freezing, self.corpus.splits[self.split]
        model = [freezing.pretrained.fingerprint, freezing.fixed_layers, is_packed(freezing)]
        rows = [split.fingerprint, self.config.model.max_length, self.rows.start, self.rows.stop]
        return PREFIX + digest([model, rows, self._precision])

    @property
    def _precision(self) -> hardware.Precision | None:
        scored = self.corpus.splits[self.split].role in ("dev", "test")
        given = self.config.train.scored_in if scored else self.config.train.precision
        return None if given == "auto" else given

    @cached_property
    def tokens(self) -> Tokens:
        whole = self.corpus.splits[self.split].tokens
        numbers_n = np.arange(len(whole))
        return some_rows(whole, (self.rows.start <= numbers_n) & (numbers_n < self.rows.stop))

    def start(self, device: torch.device, *, recompute: bool = False) -> None:
        hardware.configure(device, self.config.train.threads or torch.get_num_threads())

    def finish(self, run: Run | None, device: torch.device) -> Artifact:
        freezing, sizes_n = self.freezing, _sizes(self.tokens, self.freezing)
        given = (self.config.train, self.corpus, freezing.pretrained, device)
        model, offsets = build_model(*given, lora=freezing.lora), offsets_of(sizes_n)
        states_td = np.empty((offsets[-1], model.width), np.float32)
        with model.evaluating(self._precision):
            for batch in by_length(self.tokens, BUDGET[device.type], device):
                places_t = ranges(offsets[batch.rows_n], sizes_n[batch.rows_n])
                states_td[places_t] = model.frozen_output(batch).cpu().numpy()
        return {"states": states_td}


def frozen_shards(config: Config, corpus: Corpus, pretrained: Pretrained) -> list[FrozenShard]:
    """Of the splits that fit within the bound, `train` first. The others are computed as needed."""
    freezing = freezing_of(config.train, pretrained, config.model.lora)
    if not freezing.fixed_layers or not corpus.target.whole_rows or config.train.leaves_untouched:
        return []
    shards, room = [], config.train.frozen_cache_gb * 1e9
    roles = ["train", "aux", "dev", "test"]
    for name, split in sorted(corpus.splits.items(), key=lambda s: roles.index(s[1].role)):
        size = 4 * _width(pretrained) * int(_sizes(split.tokens, freezing).sum())
        if size > room:
            continue
        room -= size
        if split.role != "aux" or "aux" in config.needs():
            cuts = pairwise(_cuts(split.tokens))
            shards += [FrozenShard(name, range(*ends), config, corpus, freezing) for ends in cuts]
    return shards


def with_frozen_states(
    corpus: Corpus, shards: Sequence[FrozenShard], artifacts: Mapping[str, Artifact]
) -> Corpus:
    splits = dict(corpus.splits)
    for name in dict.fromkeys(shard.split for shard in shards):
        own = [artifacts[shard.key]["states"] for shard in shards if shard.split == name]
        tokens = splits[name].tokens
        frozen = FrozenStates.of(own, _sizes(tokens, shards[0].freezing))
        splits[name] = replace(splits[name], tokens=replace(tokens, frozen=frozen))
    return replace(corpus, splits=splits)


def with_stand_in_states(corpus: Corpus, shards: Sequence[FrozenShard]) -> Corpus:
    """For timing a run. They take no memory."""
    freezing = shards[0].freezing
    state_d = np.random.default_rng(0).standard_normal(_width(freezing.pretrained), np.float32)
    shapes = {s.key: (int(_sizes(s.tokens, freezing).sum()), len(state_d)) for s in shards}
    states = {key: {"states": np.broadcast_to(state_d, shape)} for key, shape in shapes.items()}
    return with_frozen_states(corpus, shards, states)


def _sizes(tokens: Tokens, freezing: Freezing) -> Integers:
    """How many states each row has. The fast path's head needs only that of [CLS]."""
    lengths_n = np.diff(tokens.offsets)
    return np.ones_like(lengths_n) if is_packed(freezing) and not freezing.top_layers else lengths_n


def _cuts(tokens: Tokens) -> list[int]:
    count = min(_MOST_SHARDS, -(-len(tokens.ids) // _SHARD_TOKENS))
    ends = np.linspace(0, len(tokens.ids), count + 1)
    return sorted(set(tokens.offsets.searchsorted(ends).tolist()))


def _width(pretrained: Pretrained) -> int:
    names = ("hidden_size", "dim", "n_embd", "d_model")
    return next(int(pretrained.config[name]) for name in names if name in pretrained.config)
