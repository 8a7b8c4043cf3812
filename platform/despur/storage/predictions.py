"""What a confirm run said about each row, and the rows themselves.

    predictions/CONFIG-SEED.parquet            split, row, prediction, right
    predictions/influence/CONFIG-SEED.parquet  split, metric, influence (a list, one per cluster)
    predictions/logits/CONFIG-SEED.parquet     split, logits (a list, one per class), in row order;
                                               for sigmoids also `outputs`, and `untouched` outputs
    predictions/rows/FINGERPRINT.parquet       text, text_pair, answer, cluster
    predictions/groups/FINGERPRINT.parquet     group, rows (a list)

With each cluster's influence (`Evaluator.influence`), an interval can include the rows' sampling
noise without knowing how any task computes its metrics.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from despur.storage.folder import Folder
from despur.storage.records import RunKey, parquet_bytes

if TYPE_CHECKING:
    from despur.metrics.evaluator import Evaluator
    from despur.tasks.base import TaskData
    from despur.training.corpus import Corpus

Influence = dict[tuple[str, str], NDArray[np.float32]]
"""By split and metric. NaN where a metric rests on one cluster."""

# So that reading a study's results takes no longer for a million rows.
_MOST_CLUSTERS = 10_000


def predictions_path(key: RunKey) -> Path:
    return Path("predictions", f"{key}.parquet")


def influence_path(key: RunKey) -> Path:
    return Path("predictions", "influence", f"{key}.parquet")


def logits_path(key: RunKey) -> Path:
    return Path("predictions", "logits", f"{key}.parquet")


def rows_path(fingerprint: str) -> Path:
    return Path("predictions", "rows", f"{fingerprint}.parquet")


def groups_path(fingerprint: str) -> Path:
    return Path("predictions", "groups", f"{fingerprint}.parquet")


def run_files(
    key: RunKey,
    corpus: "Corpus",
    outputs: Mapping[str, Any],
    untouched: Mapping[str, Any] | None = None,
) -> dict[Path, bytes]:
    """`outputs` are the head's, by split, and `untouched` those before training."""
    target, scored = corpus.target, corpus.with_gold(outputs)
    outputs = {name: outputs[name] for name in scored}
    rows: dict[str, list[Any]] = {"split": [], "row": [], "prediction": [], "right": []}
    influence: Influence = {}
    for name, (gold, predictions) in scored.items():
        right = gold.right(predictions).tolist()
        rows["split"] += [name] * len(right)
        rows["row"] += range(len(right))
        rows["prediction"] += gold.written(predictions, corpus.labels)
        rows["right"] += right
        influence |= influence_of(name, gold, predictions, corpus.splits[name].clusters)
    files = {predictions_path(key): _parquet(rows), influence_path(key): _influence_file(influence)}
    if target.outputs and all(values.ndim == 2 for values in outputs.values()):
        outputs_nk = np.concatenate(list(outputs.values()))
        columns = {"split": rows["split"]}
        if target.classes:
            columns["logits"] = _lists(target.class_logits(outputs_nk))
        if target.outputs != target.classes:
            columns["outputs"] = _lists(outputs_nk)
        if untouched and target.unlabelled:
            columns["untouched"] = _lists(np.concatenate([untouched[name] for name in outputs]))
        files[logits_path(key)] = _parquet(columns)
    return files


def write_rows(folder: Folder, data: "TaskData") -> None:
    """So that a report can show the rows without the data."""
    from despur.metrics.classification import groups_of

    for split in data.splits.values():
        if split.role not in ("dev", "test") or split.gold is None:
            continue
        if not (folder.path / (name := rows_path(split.fingerprint))).exists():
            columns = {
                "text": split.texts[0],
                "text_pair": split.texts[1] if split.texts[1:] else pa.nulls(len(split), "utf8"),
                "answer": split.gold.answers(data.labels),
                "cluster": np.arange(len(split)) if split.clusters is None else split.clusters,
            }
            folder.write(name, _parquet(columns))
        name, groups = groups_path(split.fingerprint), groups_of(split.gold)
        if groups and not (folder.path / name).exists():
            names = [group.name for group in groups]
            folder.write(name, _parquet({"group": names, "rows": [*groups.members.values()]}))


def read_predictions(study: Path, key: RunKey) -> Any:
    """An Arrow table, or None if the study doesn't hold it whole."""
    return _read(study / predictions_path(key))


def read_logits(
    study: Path, key: RunKey, split: str, column: str = "logits"
) -> NDArray[np.float32] | None:
    """Rows × classes, or rows × `outputs`. None if the run has none, or they weren't stored."""
    table = _read(study / logits_path(key))
    if table is None or column not in table.column_names:
        return None
    lists = table[column].combine_chunks()
    logits_nc = _floats(lists.flatten()).reshape(len(lists), -1)
    return logits_nc.compress(np.array(table["split"].to_pylist()) == split, axis=0)


def read_rows(study: Path, fingerprint: str) -> Any:
    return _read(study / rows_path(fingerprint))


def read_groups(study: Path, fingerprint: str) -> dict[str, list[int]] | None:
    if (table := _read(study / groups_path(fingerprint))) is None:
        return None
    return dict(zip(table["group"].to_pylist(), table["rows"].to_pylist(), strict=True))


def read_influence(study: Path, key: RunKey) -> Influence | None:
    if (table := _read(study / influence_path(key))) is None:
        return None
    names = zip(table["split"].to_pylist(), table["metric"].to_pylist(), strict=True)
    return dict(zip(names, (_floats(row.values) for row in table["influence"]), strict=True))


def influence_of(
    split: str, gold: "Evaluator", predictions: Any, clusters: NDArray[Any] | None
) -> Influence:
    influences = gold.influence(predictions, clusters)
    return {
        (split, metric): _pooled(values).astype(np.float32) for metric, values in influences.items()
    }


def _influence_file(influence: Influence) -> bytes:
    splits, metrics = [split for split, _ in influence], [metric for _, metric in influence]
    return _parquet({"split": splits, "metric": metrics, "influence": list(influence.values())})


def _lists(values_nk: NDArray[Any]) -> Any:
    return pa.FixedSizeListArray.from_arrays(values_nk.ravel(), values_nk.shape[1])


def _floats(values: Any) -> NDArray[np.float32]:
    # Arrow's `to_numpy` imports pandas, which takes longer than all the rest of `despur results`.
    return np.frombuffer(values.buffers()[1], np.float32, len(values), 4 * values.offset)


def _pooled(influence: NDArray[np.float64]) -> NDArray[np.float64]:
    """A group of independent clusters is a cluster too, and its influence is their sum."""
    if len(influence) <= _MOST_CLUSTERS:
        return influence
    groups = np.random.default_rng(0).permutation(len(influence)) % _MOST_CLUSTERS
    return np.bincount(groups, influence).astype(np.float64)


def _parquet(columns: Mapping[str, Sequence[Any] | NDArray[Any]]) -> bytes:
    return parquet_bytes(pa.table(dict(columns)), compression="zstd", write_page_checksum=True)


def _read(path: Path) -> Any:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            return file.read(use_threads=False)
    except (pa.ArrowException, OSError):
        return None
