"""One simulated study of each kind with groups. Each gives what went right or wrong in it."""

from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from despur.commands.gates import Gate
from despur.conclusions.controls import against_controls
from despur.conclusions.fixed_models import FixedModel, scored_model
from despur.conclusions.interim import headline_rows, still_open
from despur.conclusions.rows import Evidence
from despur.config.search_settings import AUTO_SEED_COUNTS
from despur.metrics.metric import WORST
from despur.stats.scores import Scores
from despur.tasks.base import Split
from group_worlds import (
    STORMFRONT_DEV,
    STORMFRONT_TEST,
    Model,
    Sample,
    evened_out,
    only,
    truth,
    truth_beside,
    with_one_hard_group,
    with_worst_group,
)
from worlds import SEEDS

PAIR = "worst_pair_auc"
CONTROLS = ("threshold", "balanced")
_CLAIMS = ("better", "worse")
_NEEDS = {"fpr_gap": ["fpr"], "fnr_gap": ["recall"], "bpsn_auc": [PAIR]}
_SWAY = 0.05
_METHODS = 8


class _Claims(NamedTuple):
    """The arms that are said to be better, on each question."""

    over_baseline: set[str]
    over_controls: set[str]
    ranking_better: set[str]


def rows_on(evidence, name, planned=None):
    """The headline's, by arm. The first arm is the baseline."""
    baseline, *others = evidence.scores[name]
    return {r.arm: r for r in headline_rows(evidence, baseline, name, planned or len(others))}


def _claims(evidence, name, rows, methods=1):
    _, leads = against_controls(evidence, list(rows.values()), CONTROLS, methods)
    won = [row for row in leads if row.verdict == "better"]
    return _Claims(
        over_baseline={arm for arm, row in rows.items() if row.verdict == "better"},
        over_controls={row.arm for row in won if row.name == name},
        ranking_better={row.arm for row in won if row.metric == PAIR},
    )


def _holds(estimate, value):
    return estimate.low - 1e-9 <= value <= estimate.high + 1e-9


def judged(baseline, arm, before, after):
    gain = arm.declared.sign * (after - before)
    wrong = [claim for claim, side in zip(_CLAIMS, (1, -1), strict=True) if side * gain < 1e-3]
    figures = {
        "false": arm.verdict in wrong,
        "baseline covered": _holds(baseline.estimate, before),
        "score covered": _holds(arm.estimate, after),
        "difference covered": _holds(arm.difference, after - before),
    }
    return figures | ({"found": arm.verdict == "better"} if gain > 1e-3 else {})


def two_arms(generator, _, metric, sizes, baseline, arm):
    with only(metric, *_NEEDS.get(metric, ())):
        sample, models = Sample(generator, sizes), {"baseline": baseline, "arm": arm}
        scores = {name: sample.scores(sample.logits(m, SEEDS)) for name, m in models.items()}
        rows = rows_on(sample.evidence(scores), f"test/{metric}")
        return judged(*rows.values(), *(truth(m, metric, sizes) for m in models.values()))


def beside_the_untouched(generator, _, metric, sizes, untouched, arm):
    """Two arms of the same kind, on a metric that reads the untouched model's decisions."""
    with only(metric):
        sample = Sample(generator, sizes)
        sample.gold = replace(sample.gold, untouched=sample.logits(untouched, 1)[0])
        scores = {name: sample.scores(sample.logits(arm, SEEDS)) for name in ("one", "other")}
        value = truth_beside(arm, untouched, metric, sizes)
        return judged(*rows_on(sample.evidence(scores), f"test/{metric}").values(), value, value)


def reversed_shortcut(generator, _):
    """The arm leans on the attribute as much as the baseline does, but the other way."""
    usual = Model.of((0.9, 0.6), (0.6, 0.9))
    return {"false": bpsn_verdict(generator, usual, Model(usual.means[::-1])) == "better"}


def bpsn_verdict(generator, baseline, arm):
    """On an attribute that is a yes or a no."""
    models = {"baseline": baseline, "arm": arm}
    with only("bpsn_auc", PAIR):
        sample = Sample(generator, ((150, 150),) * 2)
        attribute = replace(sample.gold.groups.attributes[0], reference="0")
        groups = type(sample.gold.groups).of([attribute], sample.gold.labels, ("no", "yes"), 1)
        sample.gold = replace(sample.gold, groups=groups)
        scores = {name: sample.scores(sample.logits(m, SEEDS)) for name, m in models.items()}
        return rows_on(sample.evidence(scores), "test/bpsn_auc")["arm"].verdict


def noisy_control(generator, _, spread):
    """The method only equals the better control, whose seeds have this standard deviation."""
    arms = {"baseline": (0.5, 0.01), "threshold": (0.66, 0.01), "balanced": (0.7, spread)}
    arms["method"] = (0.7, 0.01)
    scores = {arm: Scores(dict(enumerate(generator.normal(*a, SEEDS)))) for arm, a in arms.items()}
    evidence = Evidence({"test/accuracy": scores}, {"test": "test"}, list(arms), classes=2)
    rows = rows_on(evidence, "test/accuracy")
    return {"false": bool(_claims(evidence, "test/accuracy", rows).over_controls)}


def added_noise(generator, _, metric, ranks):
    """The method is the baseline plus noise. Without `ranks`, the study has no ranking metric."""
    baseline = Model.of((0.92, 0.22), (0.22, 0.92), sway=_SWAY)
    models = dict.fromkeys(("baseline", *CONTROLS), baseline)
    models["noisy"] = replace(baseline, noise=4)
    with only(metric, *_NEEDS.get(metric, ()), *([PAIR] if ranks else [])):
        sample = Sample(generator, ((600, 150), (150, 600)))
        scores = {name: sample.scores(sample.logits(m, SEEDS)) for name, m in models.items()}
        evidence = sample.evidence(scores)
    rows = rows_on(evidence, f"test/{metric}")
    return {
        "beats the baseline": rows["noisy"].verdict == "better",
        "false": bool(_claims(evidence, f"test/{metric}", rows).over_controls),
    }


def fitted_on_dev(generator, _):
    """A threshold is fitted on 300 dev rows. The claim is about the model that they gave.

    The baseline is as good as such a fit is on average, over draws of the dev rows.
    """
    with only():
        models = {"baseline": with_worst_group(_average_fit(), 0.0), "fitted": _fit(generator)}
        test = Sample(generator, ((600, 600),) * 2)
        scores = {name: test.scores(test.logits(m, SEEDS)) for name, m in models.items()}
        rows = rows_on(test.evidence(scores), f"test/{WORST}")
    figures = judged(*rows.values(), *(model.worst_group() for model in models.values()))
    figures.pop("found", None)
    return figures | {"holds the average fit": _holds(rows["fitted"].estimate, _average_fit())}


def _fit(generator):
    model, dev = with_worst_group(0.67, 0.0), Sample(generator, ((120, 30), (30, 120)))
    [logits_nc] = dev.logits(model, 1)

    def on_dev(shift):
        return dev.gold.score_of(logits_nc + np.array([0, shift]), WORST)

    return model.shifted(max(np.linspace(-1, 1, 41), key=on_dev))


@cache
def _average_fit():
    generator = np.random.default_rng(0)
    return np.mean([_fit(generator).worst_group() for _ in range(200)])


def unlucky_gate(generator, _):
    """Ten groups of 60 rows are all truly at 75%, and the gate asks for 70%."""
    with only():
        sample = Sample(generator, ((60, 60),) * 5)
        [logits_nc] = sample.logits(Model.of([0.75] * 5, [0.75] * 5), 1)
        split = Split("test", ([""] * len(logits_nc),), sample.gold)
        audit = scored_model(FixedModel("model", split, logits_nc, logits_nc))
    breach = Gate(WORST, 0.7, is_floor=True).breach(audit)
    return {"fails": bool(breach), "false": bool(breach) and "can't tell" not in breach}


def stormfront(generator, _, metric, gain, spread_out=False, evened=False):
    """Eight methods and two controls, as `init` runs them. The first method gains on both.

    The others equal the threshold, or are spread evenly between it and the first. With
    `evened`, the methods pay for their hard groups with an easy one, which is then as hard.
    """
    gains = gain * (1 - np.arange(_METHODS) / (_METHODS - 1) if spread_out else np.eye(_METHODS)[0])
    threshold = with_worst_group(0.57, _SWAY)
    models = {"baseline": threshold.shifted(-0.35), "threshold": threshold}
    models["balanced"] = threshold.shifted(0.1)
    models |= {f"m{i}": with_worst_group(0.57 + g, _SWAY) for i, g in enumerate(gains)}
    if evened:
        models |= {f"m{i}": evened_out(0.57 + g, _SWAY) for i, g in enumerate(gains)}
    name = f"test/{metric}"
    with only(PAIR):
        dev_scores = _searched(generator, models)
        if gain:
            # The methods that come later in the order can only add to the first one's power.
            searched = Evidence(dev_scores, {}, (), dev_scores=dev_scores)
            order, _ = searched.order(name, f"test/{PAIR}", list(models)[1:])
            later = set(order[order.index("m0") + 1 :]) - set(CONTROLS)
            models = {arm: model for arm, model in models.items() if arm not in later}
        five, auto = _with_added_seeds(generator, models, name, dev_scores, _METHODS)
    if gain:
        return {"found": "m0" in five.over_controls, "found under auto": "m0" in auto.over_controls}
    return {"false": bool(five.over_controls), "false under auto": bool(auto.over_controls)}


def only_ranks_better(generator, _, methods, other_hard_group):
    """The methods rank far better than the controls, but tie the threshold on the worst group."""
    models = _tied_with_the_threshold(methods, other_hard_group)
    with only(PAIR):
        dev_scores = _searched(generator, models)
        five, auto = _with_added_seeds(generator, models, f"test/{WORST}", dev_scores, methods)
    return {
        "ranks better": bool(auto.ranking_better),
        "false": bool(five.over_controls),
        "false under auto": bool(auto.over_controls),
    }


def three_ties(generator, _):
    """Each of three questions has a method that only ties, and any false answer counts."""
    models = _tied_with_the_threshold(methods=1, other_hard_group=0.75)
    models |= {"as the threshold": models["threshold"], "as the baseline": models["baseline"]}
    with only(PAIR):
        dev_scores = _searched(generator, models)
        _, auto = _with_added_seeds(generator, models, f"test/{WORST}", dev_scores, methods=3)
    errors = {
        "over the baseline": "as the baseline" in auto.over_baseline,
        "over the controls": bool(auto.over_controls),
        "on the ranking": bool(auto.ranking_better - {"m0"}),
    }
    return errors | {"any of them": any(errors.values())}


def _tied_with_the_threshold(methods, other_hard_group):
    """The baseline and the other control are far behind, so one test alone guards against a claim.

    `other_hard_group` is the threshold's accuracy on the group that the methods mend.
    """
    threshold = Model.of((0.94, 0.57), (other_hard_group, 0.88), sway=_SWAY)
    models = {"baseline": threshold.shifted(0.8), "threshold": threshold}
    models["balanced"] = threshold.shifted(0.6)
    method = with_one_hard_group(threshold.worst_group(), _SWAY)
    return models | {f"m{i}": method for i in range(methods)}


def _searched(generator, models):
    """What one search run of each arm scores on dev."""
    dev = Sample(generator, STORMFRONT_DEV)
    on_dev = {arm: dev.gold.score(dev.logits(model, 1)[0]) for arm, model in models.items()}
    return {f"test/{m}": {arm: on_dev[arm][m] for arm in models} for m in (WORST, PAIR)}


def _with_added_seeds(generator, models, name, dev_scores, methods):
    """The claims at five seeds, and those under `auto`."""
    counts, planned = AUTO_SEED_COUNTS, methods + len(CONTROLS)
    test = Sample(generator, STORMFRONT_TEST)
    logits = {arm: test.logits(model, counts[-1]) for arm, model in models.items()}
    scores = {arm: test.scores(logits_snc[: counts[0]]) for arm, logits_snc in logits.items()}

    def claims(evidence):
        return _claims(evidence, name, rows_on(evidence, name, planned), methods)

    evidence = test.evidence(scores, dev_scores=dev_scores)
    five = claims(evidence)
    evidence = replace(evidence, tested_seeds=[range(count) for count in counts])
    for count, further in pairwise(counts):
        undecided = still_open(evidence, "baseline", name, planned, CONTROLS)
        if not (going_on := [arm for arm in undecided if len(scores[arm][WORST].by_seed) == count]):
            break
        if set(going_on) - set(CONTROLS):
            going_on += [arm for arm in CONTROLS if len(scores[arm][WORST].by_seed) == count]
        for arm in {"baseline", *going_on}:
            scores[arm] = test.scores(logits[arm][:further], scores[arm])
        evidence = test.evidence(scores, dev_scores=dev_scores, tested_seeds=evidence.tested_seeds)
    return five, claims(evidence)
