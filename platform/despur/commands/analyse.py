"""The analyses that read a study's records: `sensitivity`, `covariance` and `curve`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from despur.conclusions.comparison import compare
from despur.conclusions.history import Looks, metrics_by_split, split_role
from despur.conclusions.oracle import after_the_fact
from despur.errors import InputError, Tell, check_known, suggest
from despur.metrics.metric import parts
from despur.reports.analyses import by_condition, covariance, sensitivity
from despur.reports.analyses.covariance import Measured
from despur.reports.analyses.occupations import occupations
from despur.reports.analyses.stored import Analysis
from despur.reports.analyses.training_curves import Points
from despur.reports.plotting.style import pens
from despur.storage.store import SearchKey, Store

MOST_PANELS = 120


def analyse_sensitivity(
    store: Store, arms: Sequence[str], settings: Sequence[str], metrics: Sequence[str], oracle: bool
) -> Analysis:
    manifest, known = store.manifest, metrics_by_split(store)
    check_known("--arm", arms, manifest.budgets, "arm")
    keys = [_varied_key(name, manifest.job.varied) for name in settings]
    if not known:
        raise InputError(f"{store.folder.path}: no run has ended well yet; see `despur status`")
    tests = [split for split in known if split_role(store, split) == "test"]
    if not metrics and oracle:
        metrics = [f"{split}/{known[split][0]}" for split in tests]
    metrics = _full_names(metrics or [manifest.select], known)
    for name in metrics:
        if parts(name)[0] in tests and not oracle:
            raise InputError(
                f"--metric {name}: {parts(name)[0]} is a test split, which must not guide a choice "
                "of settings. To see it all the same, labelled as an oracle view, add --oracle"
            )
    if any(parts(name)[0] in tests for name in metrics):
        after_the_fact(store)
    analysis = sensitivity.sensitivity(store, arms, keys, metrics, oracle)
    if not analysis.rows:
        raise InputError(
            f"{store.folder.path}: no setting{' asked for' if keys or arms else ''} has taken two "
            "values in an arm's finished runs, so there is no sensitivity to show"
        )
    if len(analysis.panels) > MOST_PANELS:
        raise InputError(
            f"that would be {len(analysis.panels)} panels, and a figure holds {MOST_PANELS}; "
            "choose some with --arm, --setting or --metric"
        )
    return analysis


def analyse_curve(store: Store, key: str | None, metrics: Sequence[str]) -> Analysis:
    manifest, numeric = store.manifest, by_condition.numeric_keys(store.manifest)
    if not numeric:
        raise InputError(
            f"{store.folder.path}: a curve needs `conditions` with a key that takes several "
            "numbers, such as {task.leak_rate: [0, 0.6, 0.9]}, and this study's job has none"
        )
    check_known("--across", [key] if key else [], numeric, "numeric condition")
    comparison = compare(store, brief=True)
    known: dict[str, list[str]] = {}
    for row in (row for condition in comparison.conditions for row in condition.rows):
        known.setdefault(row.split, []).append(row.metric)
    if not known:
        raise InputError(f"{store.folder.path}: no winner has a result yet; see `despur status`")
    tests = [split for split in known if split_role(store, split) == "test"]
    names = _full_names(metrics or tests or [manifest.select], known)
    return by_condition.curve_analysis(manifest, comparison, key or numeric[0], names)


def analyse_covariance(store: Store, seeds: int, data: Path | None, tell: Tell) -> Analysis:
    """A baseline that didn't log it is trained again, on at most `seeds` of its seeds."""
    measured = covariance.measured(store)
    if not measured:
        raise InputError(
            f"{store.folder.path}: no finished run has measured the cross-covariance; an arm does "
            "if its method holds `decorrelation`"
        )
    baseline = store.manifest.baseline
    for search_key, like in list(measured.items()):
        beside = SearchKey(search_key.condition, baseline)
        if seeds and beside not in measured:
            measured |= _measure_again(store, beside, like, seeds, data, tell)
    return covariance.covariance(store, measured)


def _measure_again(
    store: Store,
    search_key: SearchKey,
    like: Measured,
    seeds: int,
    data: Path | None,
    tell: Tell,
) -> dict[SearchKey, Measured]:
    """With `lr: 0` the weights stay at 1, so the term only watches the same training."""
    from despur.runner import winners
    from despur.runner.executor import RunSpec
    from despur.runner.in_process import train_here
    from despur.storage.records import RunKey
    from despur.terms.decorrelation import DecorrelationSettings

    runs = winners.winning_runs(store, [search_key.arm], data, lambda _: None)
    if (run := next((run for run in runs if run.search_key == search_key), None)) is None:
        tell(f"{search_key} has no finished winner to measure, and is left out.")
        return {}
    if run.config.train.leaves_untouched:
        tell(f"{search_key} has no training to measure, and is left out.")
        return {}
    loader = winners.study_loader(store, data)
    winners.check_unchanged(store, run, loader)
    settings = {**like.settings, "lr": 0.0, "control": "none"}
    method = {**run.config.method, "decorrelation": DecorrelationSettings(**settings)}
    config = replace(run.config, method=method)
    keys = (
        RunKey(run.record.key.config_id, seed)
        for seed in Looks(store, search_key.condition).reported_seeds()
    )
    finished = [record for key in keys if (record := store.record(key)) and record.status == "ok"]
    curves: dict[str, dict[int, Points]] = {}
    for before in finished[:seeds]:
        tell(
            f"{search_key} didn't measure it, so seed {before.key.seed} is trained again with the "
            f"measurement on. The study's run took {before.seconds:.0f} s."
        )
        again, *_ = train_here(RunSpec(before.key, config), loader, run.device(), tell)
        if again.splits != before.splits:
            tell(f"{search_key}: its metrics differ from the study's run's, on {before.device}.")
        for name, points in again.curves.items():
            curves.setdefault(name, {})[before.key.seed] = points
    return {search_key: Measured(settings, config.train.batch_size, curves)}


def _varied_key(name: str, varied: Sequence[str]) -> str:
    """A key's end will do, such as `ratio`, if no other key ends so."""
    matches = [key for key in varied if f".{key}".endswith(f".{name}")]
    if len(matches) > 1:
        raise InputError(f"--setting {name}: could be {' or '.join(matches)}")
    if not matches:
        hint = suggest(name, varied, if_none="it varies none")
        raise InputError(f"--setting {name}: the study doesn't vary this; {hint}")
    return matches[0]


def _full_names(names: Sequence[str], known: dict[str, list[str]]) -> list[str]:
    """A split's name alone stands for its main metric."""
    full = [f"{name}/{known[name][0]}" if name in known else name for name in names]
    every = (f"{split}/{metric}" for split, metrics in known.items() for metric in metrics)
    check_known("--metric", full, dict.fromkeys(every), "metric")
    return list(dict.fromkeys(full))


def analyse_occupations(store: Store) -> Analysis:
    """The winners' B(o), which every run has stored as metrics."""
    comparison, study = compare(store, brief=True), store.folder.path
    if not any(condition.rows for condition in comparison.conditions):
        raise InputError(f"{study}: no winner has a finished run yet; see `despur status`")
    analysis = occupations(comparison, pens(store.manifest.budgets))
    if not analysis.rows:
        raise InputError(
            f"{study}: its runs didn't measure occupation bias, which takes task coref with "
            "`winobias: true` and `templates` above 0"
        )
    return analysis
