"""The analyses that run the winners' models: `surrogate` and `saliency`."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

from despur.analysis import surrogate
from despur.analysis.saliency import salient_tokens
from despur.data.batches import by_length
from despur.errors import InputError, Tell, check_known, how_many
from despur.metrics.classification import labels_of
from despur.metrics.evaluator import Floats
from despur.metrics.metric import parts
from despur.reports.analyses.saliency import Explained, saliency_analysis
from despur.reports.analyses.stored import Analysis
from despur.reports.analyses.surrogate import Fitted, surrogate_analysis
from despur.runner import winners
from despur.runner.inputs import InputLoader
from despur.runner.winners import WinningRun
from despur.storage.store import Store
from despur.tasks.base import Split
from despur.tasks.mnli_negation import PAPER_WORDS
from despur.terms.purification import PurificationSettings
from despur.text.words import words as words_of

MOST_TOKEN_ROWS = 120
_DEFAULT_ROWS = 3
_BATCH_TOKENS = 2048


def analyse_surrogate(
    store: Store,
    arms: Sequence[str],
    split: str | None,
    *,
    words: Sequence[str],
    tokens: int,
    ridge: float | None,
    data: Path | None,
    tell: Tell,
) -> Analysis:
    for word in words:
        if list(words_of(word)) != [word.strip().lower()]:
            raise InputError(f"--word {word}: expected one word, of letters and digits")
    splits = store.manifest.conditions[0].splits
    name = split or ("test" if "test" in splits else parts(store.manifest.select)[0])
    runs, loader = _opened(store, arms, name, data, tell)
    fitted = []
    for condition, group in groupby(runs, lambda run: run.search_key.condition):
        here = list(group)
        task, rows = here[0].config.task, _split(store, here[0], name, loader)
        clusters = np.arange(len(rows)) if rows.clusters is None else rows.clusters
        if len(set(clusters.tolist())) < surrogate.FOLDS:
            raise InputError(
                f"--split {name}: cross-validation needs {surrogate.FOLDS} independent rows"
            )
        named = list(dict.fromkeys(word.strip().lower() for word in words)) or list(
            getattr(task, "negation_words", lambda _: PAPER_WORDS)(loader.folder)
        )
        train = loader.data(task).with_role("train")
        assert train is not None
        features = surrogate.features(rows.texts, surrogate.commonest(train.texts, tokens) + named)
        if not features.names:
            raise InputError(f"--split {name}: none of the training split's words occurs in it")
        for word in (w for w in named if words and (len(rows.texts) - 1, w) not in features.names):
            tell(f"--word {word} is in no row of {name}, so it has no coefficient.")
        logits = [_logits(store, run, name, loader, tell) for run in here]
        fits = surrogate.fit_surrogates(features.occurs_nf, logits, clusters, ridge)
        by_arm = {run.search_key.arm: fit for run, fit in zip(here, fits, strict=True)}
        seeds = {run.search_key.arm: run.record.key.seed for run in here}
        fitted.append(
            Fitted(condition, here[0].labels, len(rows.texts), features, named, by_arm, seeds)
        )
    return surrogate_analysis(store.manifest, name, fitted)


def analyse_saliency(
    store: Store,
    arms: Sequence[str],
    split: str | None,
    *,
    rows: Sequence[int],
    data: Path | None,
    tell: Tell,
) -> Analysis:
    """An arm without purification is marked as the term would mark it at its default ratio."""
    manifest, name = store.manifest, split or parts(store.manifest.select)[0]
    runs, loader = _opened(store, arms, name, data, tell)
    size = min(condition.splits[name].rows for condition in manifest.conditions)
    rows = list(dict.fromkeys(rows)) or list(range(1, min(size, _DEFAULT_ROWS) + 1))
    if len(rows) * len(runs) > MOST_TOKEN_ROWS:
        raise InputError(
            f"{how_many(len(rows), 'row')} for {how_many(len(runs), 'winner')} would be more than "
            f"a figure's {MOST_TOKEN_ROWS}; choose fewer with --row or --arm"
        )
    if outside := [row for row in rows if not 1 <= row <= size]:
        raise InputError(f"--row {outside[0]}: {name} has rows 1 to {size:,}")

    explained = [row for run in runs for row in _explained(store, run, name, rows, loader, tell)]
    return saliency_analysis(manifest, name, explained)


def _explained(
    store: Store, run: WinningRun, name: str, rows: Sequence[int], loader: InputLoader, tell: Tell
) -> Iterator[Explained]:
    gold = labels_of(_split(store, run, name, loader).gold)
    assert gold is not None
    model, answers = winners.load_model(store, run, loader, tell), gold.answers(run.labels)
    encoded = loader.inputs(run.config).corpus.splits[name].tokens
    purification = run.config.method.get("purification")
    ratio = PurificationSettings().ratio
    if isinstance(purification, PurificationSettings):
        ratio = purification.ratio
    for row in rows:
        salience = salient_tokens(model, encoded, gold, row - 1, ratio, run.device())
        yield Explained(
            search_key=run.search_key,
            seed=run.record.key.seed,
            row=row,
            answer=answers[row - 1],
            prediction=run.labels[salience.predicted],
            purified=purification is not None,
            ratio=ratio,
            pieces=loader.model(run.config.model)[1].convert_ids_to_tokens(salience.ids),
            tokens=salience,
        )


def _opened(
    store: Store, arms: Sequence[str], split: str, data: Path | None, tell: Tell
) -> tuple[list[WinningRun], InputLoader]:
    facts = store.manifest.conditions[0]
    if not facts.labels:
        raise InputError(
            f"{store.folder.path}: this analysis needs a task with class labels, and "
            f"{store.manifest.job.task['name']} has none"
        )
    known = [name for name in facts.splits if facts.splits[name].role in ("dev", "test")]
    check_known("--split", [split], known, "dev or test split")
    if not (runs := winners.winning_runs(store, arms, data, tell)):
        raise InputError(f"{store.folder.path}: no winner has a model yet; see `despur status`")
    return runs, winners.study_loader(store, data)


def _split(store: Store, run: WinningRun, name: str, loader: InputLoader) -> Split:
    split = loader.data(run.config.task).splits.get(name)
    if split is None or split.fingerprint != run.record.splits[name].fingerprint:
        raise InputError(
            f"{store.folder.path}: {name} no longer holds the rows that the study evaluated; "
            "name the study's data folder with --data"
        )
    return split


def _logits(store: Store, run: WinningRun, name: str, loader: InputLoader, tell: Tell) -> Floats:
    model = winners.load_model(store, run, loader, tell)
    tokens = loader.inputs(run.config).corpus.splits[name].tokens
    logits_nc = np.empty((len(tokens), len(run.labels)))
    with torch.no_grad():
        for batch in by_length(tokens, _BATCH_TOKENS, run.device()):
            logits_nc[batch.rows_n] = model(batch).logits_nc.cpu().numpy()
    if not np.isfinite(logits_nc).all():
        raise InputError(
            f"{run.search_key}: its outputs on {name} aren't finite; choose others with --arm"
        )
    return logits_nc
