"""A finished run's record, and its Parquet file, whose layout is public.

Every row has `config_id`, `seed`, `status`, `error`, `seconds`, `steps` and `device`. A row is then
a final metric (`split`, `role`, the split's `fingerprint`, `metric`, `value`) or a point of a curve
(`metric`, `step`, `value`). The file's metadata holds, as JSON, the terms' `warnings`, the run's
`collapse` and its `shared_seconds`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from despur.metrics.collapse import Collapse
from despur.metrics.metric import Metric, parts
from despur.search.selection import Bars, DevScore, Result

Status = Literal["ok", "diverged", "failed", "stopped"]

RUNG_CURVE = "halving/score"


class RunKey(NamedTuple):
    config_id: str
    seed: int

    def __str__(self) -> str:
        return f"{self.config_id}-{self.seed}"


@dataclass(frozen=True)
class SplitResult:
    role: str
    fingerprint: str
    metrics: Mapping[str, float]


@dataclass(frozen=True)
class Record:
    key: RunKey
    status: Status
    error: str | None = None
    seconds: float = 0.0
    steps: int = 0
    device: str = ""
    warnings: tuple[str, ...] = ()
    splits: Mapping[str, SplitResult] = field(default_factory=dict)
    curves: Mapping[str, Sequence[tuple[int, float]]] = field(default_factory=dict)
    collapse: Collapse | None = None
    """Judged on the dev splits. None if it wasn't."""
    shared_seconds: float = 0.0
    """The part of `seconds` that was spent by another run, whose training this one reused."""

    @property
    def collapsed(self) -> bool:
        return self.collapse in ("one class", "chance")

    def dev_score(self, select: Metric) -> DevScore | None:
        """How a final metric reaches the search. None unless the run ended well."""
        if self.status != "ok":
            return None
        split, metric = parts(select.name)
        if self.splits[split].role != "dev":
            raise ValueError(f"{split} is not a dev split")
        return DevScore(select.sign * self.splits[split].metrics[metric])

    def result(self, select: Metric, ordinary: Metric | None, bars: Bars = ()) -> Result | None:
        """The run as a search with these bars would have had it, whichever search ordered it.

        None if it was stopped before that search would have stopped it: it has to run again.
        """
        rungs = tuple(DevScore(select.sign * value) for _, value in self.curves.get(RUNG_CURVE, ()))
        for rung, (score, bar) in enumerate(zip(rungs, bars, strict=False), 1):
            if bar is not None and score < bar:
                return Result(None, None, True, rungs[:rung], self.seconds)
        if self.status == "stopped":
            return None
        second = self.dev_score(ordinary) if ordinary else None
        return Result(self.dev_score(select), second, False, rungs, self.seconds)

    def without_curves(self) -> "Record":
        """But for the rungs' scores, which the search reads."""
        return replace(self, curves={k: v for k, v in self.curves.items() if k == RUNG_CURVE})


_RUN = [
    ("config_id", pa.string()),
    ("seed", pa.int64()),
    ("status", pa.string()),
    ("error", pa.string()),
    ("seconds", pa.float64()),
    ("steps", pa.int64()),
    ("device", pa.string()),
]
_ROW = [
    ("split", pa.string()),
    ("role", pa.string()),
    ("fingerprint", pa.string()),
    ("metric", pa.string()),
    ("step", pa.int64()),
    ("value", pa.float64()),
]


def to_parquet(record: Record) -> bytes:
    """A row for each final metric, then one for each point of a curve, which alone have a step."""
    rows: list[tuple[Any, ...]] = [
        (name, split.role, split.fingerprint, metric, None, value)
        for name, split in record.splits.items()
        for metric, value in split.metrics.items()
    ]
    rows += [
        (None, None, None, name, step, value)
        for name, points in record.curves.items()
        for step, value in points
    ]
    rows = rows or [(None,) * len(_ROW)]
    run = (*record.key, record.status, record.error, record.seconds, record.steps, record.device)
    columns = [[value] * len(rows) for value in run] + list(map(list, zip(*rows, strict=True)))
    metadata = {"warnings": json.dumps(record.warnings), "collapse": json.dumps(record.collapse)}
    metadata["shared_seconds"] = json.dumps(record.shared_seconds)
    table = pa.table(columns, schema=pa.schema(_RUN + _ROW, metadata=metadata))
    return parquet_bytes(table, write_page_checksum=True, write_statistics=False)


def parquet_bytes(table: Any, **options: object) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return bytes(sink.getvalue())


def from_parquet(content: bytes) -> Record:
    """Raises ValueError if the file is damaged."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        table = file.read(use_threads=False)
        config_id, seed, *run = (table[name][0].as_py() for name, _ in _RUN)
        rows = list(zip(*(table[name].to_pylist() for name, _ in _ROW), strict=True))
        warnings = tuple(json.loads(table.schema.metadata[b"warnings"]))
        collapse = json.loads(table.schema.metadata.get(b"collapse", b"null"))
        shared = float(table.schema.metadata.get(b"shared_seconds", 0))
    except (pa.ArrowException, OSError, LookupError, TypeError) as error:
        raise ValueError(str(error)) from None

    metrics: dict[tuple[str, str, str], dict[str, float]] = {}
    curves: dict[str, list[tuple[int, float]]] = {}
    for split, role, fingerprint, metric, step, value in rows:
        if split is not None:
            metrics.setdefault((split, role, fingerprint), {})[metric] = value
        elif step is not None:
            curves.setdefault(metric, []).append((step, value))
    splits = {key[0]: SplitResult(key[1], key[2], values) for key, values in metrics.items()}
    status, cause, seconds, steps, device = run
    key = RunKey(config_id, seed)
    return Record(
        key, status, cause, seconds, steps, device, warnings, splits, curves, collapse, shared
    )
