"""The smallest effect that a job could detect, before it runs, where its noise is known."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from despur.conclusions.comparison import compare
from despur.conclusions.groups import too_few
from despur.conclusions.verdicts import GAIN
from despur.config.search_settings import seed_counts
from despur.config.stored_job import StoredJob
from despur.errors import how_many
from despur.metrics.groups import Group
from despur.metrics.measures import OF_GROUPS, withheld
from despur.metrics.metric import WORST, Metric, label, parts
from despur.stats.intervals import Estimate
from despur.stats.leads import shares_for
from despur.stats.power import detectable, rows_before_training
from despur.storage.store import MANIFEST, Store

_TYPICAL_GAIN = 0.1

# The standard deviations of McCoy, Min and Linzen's (2020) hundred runs, on all of MNLI.
PUBLISHED = {("mnli", "bert-base-uncased"): {"hans/accuracy": 0.0236, "test/accuracy": 0.0024}}


def forecast(job: StoredJob, study: Path | None) -> str:
    """`study` is the folder that the job would run into."""
    counts = seed_counts(job.confirm_seeds)
    seeds = counts[-1]
    comparisons = (len(job.arms) - 1) * math.prod(map(len, job.conditions.values()))
    if not comparisons:
        return "With one arm there is nothing to compare."
    if seeds < 2:
        return f"With {how_many(seeds, 'confirm seed')}, no difference can be told from noise."
    noises, source = _from_study(job, study) or _published(job) or ({}, "")

    def least_gain(noise: Estimate) -> float:
        level = 2 * GAIN / comparisons * shares_for(noise, counts)[-1]
        return detectable(noise, level, seeds) or 0

    sizes = []
    for metric, estimates in noises.items():
        if size := max(map(least_gain, estimates)):
            sizes.append(f"{metric.amount(size)} on {label(*parts(metric.name))}")
    opening = (
        f"Over {how_many(comparisons, 'comparison')}, {seeds} confirm seeds would detect, "
        "four times in five, a gain of"
    )
    if sizes:
        return f"{opening} {', or '.join(sizes)}, {source}."
    spreads = least_gain(Estimate(seeds, 0, math.sqrt(2)))
    return (
        f"{opening} {spreads:.1f} standard deviations between seeds, if the arms vary "
        "independently and the test rows add no noise. This job's own noise isn't known yet."
    )


def too_few_rows(job: StoredJob, groups: Mapping[str, Sequence[Group]]) -> list[str]:
    """What the sizes of each split's groups show about the headline, before any training."""
    split, metric = parts(job.headline or str(job.select).replace("dev", "test", 1))
    if metric.partition("/")[0] not in OF_GROUPS or len(job.arms) < 2:
        return []
    if missing := withheld(groups.get(split, ())).get(metric):
        return [f"This study can give no answer, since {split} has {too_few(missing)}."]
    counted = [group for group in groups.get(split, ()) if group.counts and group.rows]
    smallest = min(counted, key=lambda group: group.rows, default=None)
    needed = rows_before_training(_TYPICAL_GAIN, 2 * GAIN)
    if metric != WORST or smallest is None or smallest.rows >= needed:
        return []
    return [
        f"{split} has only {smallest.rows} {smallest.description}. To prove a gain of "
        f"{100 * _TYPICAL_GAIN:.0f} points in the worst group takes about {needed} rows in each "
        "group, so this study can prove only a larger one."
    ]


def _from_study(
    job: StoredJob, study: Path | None
) -> tuple[dict[Metric, list[Estimate]], str] | None:
    if study is None or not (study / MANIFEST).is_file():
        return None
    store = Store.open(study)
    stored = store.manifest.job
    if stored.task["name"] != job.task["name"] or stored.model["name"] != job.model["name"]:
        return None
    comparison = compare(store, brief=True)
    rows = (row for condition in comparison.conditions for row in condition.rows)
    differences = [r.difference for r in rows if r.name == comparison.headline and r.detectable]
    if not (estimates := [estimate for estimate in differences if estimate]):
        return None
    noise = max(estimate.noise for estimate in estimates)
    source = f"going by the noise of the {noise} in the noisiest arm of {study}"
    return {store.manifest.metric(str(comparison.headline)): estimates}, source


def _published(job: StoredJob) -> tuple[dict[Metric, list[Estimate]], str] | None:
    known = PUBLISHED.get((job.task["name"], job.model["name"].rpartition("/")[2]))
    if known is None or job.task.get("train_rows"):
        return None
    source = (
        "going by the seed noise of 100 published runs of plain fine-tuning (McCoy, Min and "
        "Linzen, 2020). The rows' noise, and a method's own, come on top"
    )
    noises = {name: [Estimate(100, 0, sd * math.sqrt(2))] for name, sd in known.items()}
    return {Metric(name, "higher"): estimates for name, estimates in noises.items()}, source
