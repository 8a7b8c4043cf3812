"""What a model's frozen layers give for the rows of a split, computed once and then only read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class FrozenStates:
    """A state for each token, or one for each row. They stay in the shards that hold them."""

    shards: Sequence[NDArray[np.float32]]
    places_n3: Numbers
    """Each row's shard, and where its states begin and end there."""

    @classmethod
    def of(cls, shards: Sequence[NDArray[np.float32]], sizes_n: Numbers) -> "FrozenStates":
        """`sizes_n` counts each row's states. The shards hold whole rows, in order."""
        firsts_s = np.cumsum([0, *map(len, shards)])
        starts_n = np.cumsum(sizes_n) - sizes_n
        shard_n = firsts_s.searchsorted(starts_n, "right") - 1
        starts_n = starts_n - firsts_s[shard_n]
        return cls(shards, np.column_stack([shard_n, starts_n, starts_n + sizes_n]))

    def take(self, rows: Numbers | NDArray[np.bool_] | slice) -> "FrozenStates":
        return replace(self, places_n3=self.places_n3[rows])

    def followed_by(self, other: "FrozenStates") -> "FrozenStates":
        moved_n3 = np.add(other.places_n3, [len(self.shards), 0, 0])
        return FrozenStates([*self.shards, *other.shards], np.vstack([self.places_n3, moved_n3]))

    def joined(self) -> NDArray[np.float32]:
        places = self.places_n3.tolist()
        return np.concatenate([self.shards[shard][start:end] for shard, start, end in places])
