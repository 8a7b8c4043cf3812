"""`despur.json`: an exported model's input columns, its threshold, and the rows it has seen."""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from despur.errors import InputError, describe
from despur.targets.base import Target
from despur.targets.boundaries import Boundary, Softmax
from despur.tasks.base import Role
from despur.text.copies import Texts, plain_rows

INPUTS = "despur.json"
_ROLES: tuple[Role | None, ...] = (None, "train", "aux", "dev")
# An export may be published, and the hash of a few rows would confirm a guess at them.
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class SeenRows:
    """A split or a whole file, some of whose rows trained, fitted or chose the model."""

    fingerprint: str
    """Of all its texts together. Their order, repeats, case and punctuation make no difference."""
    roles: str
    """Each distinct text's role, in the texts' sorted order: a byte each, compressed."""

    @classmethod
    def of(cls, rows: Sequence[str], roles: Mapping[str, Role]) -> Self | None:
        """`rows` and the keys of `roles` are `plain_rows`. None if there is nothing to record."""
        distinct = sorted(set(rows))
        codes = bytes(_ROLES.index(roles.get(row)) for row in distinct)
        if len(distinct) < _FEWEST_ROWS or not any(codes):
            return None
        return cls(_fingerprint(distinct), base64.b64encode(zlib.compress(codes)).decode())

    def roles_of(self, distinct: Sequence[str]) -> dict[str, Role]:
        try:
            codes = zlib.decompressobj().decompress(base64.b64decode(self.roles), len(distinct))
            roles = zip(distinct, [_ROLES[code] for code in codes], strict=True)
            return {row: role for row, role in roles if role}
        except (ValueError, IndexError, zlib.error) as error:
            raise InputError(f"the model's {INPUTS} is damaged ({describe(error)})") from None


@dataclass(frozen=True)
class Inputs:
    texts: int | None = None
    """How many texts a row has."""
    columns: Sequence[str] = ()
    """Their columns' names, if the model was trained on a user's files."""
    labels: Sequence[str] = ()
    """The data's name for each of the model's labels, in the model's order."""
    seen: Sequence[SeenRows] = ()
    threshold: float | None = None
    """The probability at which its study decided, if one was given."""
    positive: Sequence[int] = ()
    """Of a softmax's outputs, those whose probabilities add up to the one held against that."""

    def boundary(self, target: Target) -> Boundary:
        """How the model decides. `target` is what its config says that its outputs are."""
        if self.threshold is None:
            return target.boundary()
        if target.has_sigmoids:
            return target.boundary(None, self.threshold)
        is_positive_k = [int(output in self.positive) for output in range(len(target.outputs))]
        if not 0 < sum(is_positive_k) < len(is_positive_k):
            raise InputError(f"the model's {INPUTS} is damaged: `positive` must name some outputs")
        return Softmax(is_positive_k, 1, self.threshold)

    def seen_as(self, texts: Texts) -> list[Role | None]:
        """Each row's role in making the model. None if it had no part, as far as is known.

        `texts` must be all the rows of one split or of one file, since only those are recognised.
        """
        rows = plain_rows(texts)
        distinct = sorted(set(rows))
        fingerprint = _fingerprint(distinct)
        roles: dict[str, Role] = {}
        for seen in self.seen:
            if seen.fingerprint == fingerprint:
                roles |= seen.roles_of(distinct)
        return [roles.get(row) for row in rows]

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode()

    def write(self, folder: Path) -> None:
        (folder / INPUTS).write_bytes(self.to_json())

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Nothing is known of a model that came from elsewhere."""
        if not (folder / INPUTS).exists():
            return cls()
        try:
            return cls.from_json((folder / INPUTS).read_bytes())
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{folder / INPUTS}: damaged ({describe(error)})") from None

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        stored: dict[str, Any] = json.loads(content)
        if (threshold := stored.get("threshold")) is not None and not 0 < threshold < 1:
            raise ValueError("`threshold` must lie between 0 and 1")
        return cls(
            stored["texts"],
            tuple(map(str, stored["columns"])),
            tuple(map(str, stored.get("labels", ()))),
            tuple(SeenRows(str(s["fingerprint"]), str(s["roles"])) for s in stored.get("seen", ())),
            threshold,
            tuple(map(int, stored.get("positive", ()))),
        )


def _fingerprint(distinct: Sequence[str]) -> str:
    hasher = hashlib.sha256()
    for row in distinct:
        hasher.update(row.encode(errors="surrogatepass") + b"\n")
    return hasher.hexdigest()[:32]
