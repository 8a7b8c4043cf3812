"""Training curves, and the diagnostics that the terms log."""

from despur.conclusions.comparison import ConditionResult
from despur.reports.analyses.training_curves import curves_panel
from despur.reports.html.parts import Figures, Heading, Part, Section, Study, Text, by_condition
from despur.reports.plotting.panels import Panel
from despur.reports.tables.formats import titled
from despur.storage.store import SearchKey

_LOSSES = {
    "loss/task": "Task loss",
    "loss/total": "Loss with the terms",
    "loss/gradient_norm": "Gradient norm",
}
# A curve that isn't listed here is still drawn.
_MEANINGS = {
    "alignment/critic_auc": "near 0.5 the critic can't tell the two sets of rows apart, the aim",
    "alignment/distance": "between the features of the two sets of rows that the term aligns",
    "bias_model/accuracy": "the biased model's, on the training rows",
    "bias_model/label_probability": "the biased model's mean probability of the right label",
    "decorrelation/covariance_uniform": "the features' cross-covariance; its scale grows with "
    "the square of rff_multiplier",
    "decorrelation/covariance_weighted": "the same under the learnt weights, which should lower it",
    "decorrelation/effective_sample_size": "at the batch size the weights are uniform, and far "
    "below it a few rows hold them all",
    "exchange/changed": "the share of a batch's tokens that were changed",
    "group_dro/largest_weight": "the share of the loss that the heaviest group has",
    "purification/info_nce": "a lower bound on what the features keep of the salient tokens, at "
    "most the log of the batch size",
}


def training(study: Study) -> Section | None:
    lead = Text(
        "Each arm's winner, or its leading config until there is one. A line is the mean over "
        "the seeds; with up to six arms, a band reaches from the least seed to the greatest."
    )
    parts = by_condition(study, lambda condition: _training(study, condition))
    return Section("training", "Training curves", [lead, *parts]) if parts else None


def diagnostics(study: Study) -> Section | None:
    lead = Text("What each term logged in the same runs, to show whether it did its job.")
    parts = by_condition(study, lambda condition: _diagnostics(study, condition))
    return Section("diagnostics", "The terms' diagnostics", [lead, *parts]) if parts else None


def _training(study: Study, condition: ConditionResult) -> list[Part]:
    logged = _logged(study, condition)
    curves = [runs.curves for runs in study.logged.values()]
    if all(arm_curves.get("loss/total") == arm_curves.get("loss/task") for arm_curves in curves):
        logged = [name for name in logged if name != "loss/total"]
    dev = [study.comparison.select, *(search.ordinary for search in condition.searches)]
    panels = {n: _panel(study, condition, n, title) for n, title in _LOSSES.items() if n in logged}
    panels |= {n: _panel(study, condition, n, n, metric=n) for n in dev if n and n in logged}
    return [Figures({(condition.name, n): panel for n, panel in panels.items()})] if panels else []


def _diagnostics(study: Study, condition: ConditionResult) -> list[Part]:
    arms, logged = study.store.manifest.job.arms.values(), _logged(study, condition)
    parts: list[Part] = []
    for term in dict.fromkeys(term for arm in arms for term in arm.method):
        names = {n: n.removeprefix(f"{term}/") for n in logged if n.startswith(f"{term}/")}
        panels: dict[tuple[str, ...], Panel] = {
            (condition.name, name): _panel(study, condition, name, title)
            for name, title in names.items()
        }
        caption = " ".join(
            f"{title}: {_MEANINGS[n]}." for n, title in names.items() if n in _MEANINGS
        )
        parts += [Heading(term), Figures(panels, caption)] if panels else []
    return parts


def _logged(study: Study, condition: ConditionResult) -> list[str]:
    logs = (log for key, log in study.logged.items() if key.condition == condition.name)
    return list(dict.fromkeys(name for log in logs for name in log.curves))


def _panel(
    study: Study, condition: ConditionResult, name: str, title: str, metric: str | None = None
) -> Panel:
    lines = {
        arm: (pen, log.curves[name])
        for arm, pen in study.pens.items()
        if (log := study.logged.get(SearchKey(condition.name, arm))) and name in log.curves
    }
    declared = study.store.manifest.metric(metric) if metric else None
    return curves_panel(titled(title, condition.name), lines, metric=declared)
