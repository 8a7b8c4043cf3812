"""What `despur results --detail` adds: the tests behind the verdicts, and the searches."""

from dataclasses import replace

from despur.conclusions.comparison import Comparison, ConditionResult
from despur.conclusions.rows import Row
from despur.conclusions.search_review import ArmSearch
from despur.config.space import brief
from despur.metrics.metric import Metric, label
from despur.reports.tables.estimates import SEEDS_ONLY, interval, p_value
from despur.reports.tables.formats import TextTable, titled


def verdict_tables(comparison: Comparison, condition: ConditionResult) -> list[TextTable]:
    return _titled([_tests(comparison, condition)], condition)


def search_tables(comparison: Comparison, condition: ConditionResult) -> list[TextTable]:
    searched = [search for search in condition.searches if len(search.expected_best) > 1]
    tables = [make(comparison.objective, searched) for make in (_budgets, _importances, _fronts)]
    return _titled(tables, condition)


def tables(comparison: Comparison, condition: ConditionResult) -> list[TextTable]:
    return verdict_tables(comparison, condition) + search_tables(comparison, condition)


def _titled(tables: list[TextTable], condition: ConditionResult) -> list[TextTable]:
    return [replace(t, title=titled(t.title, condition.name)) for t in tables if t.rows]


def _tests(comparison: Comparison, condition: ConditionResult) -> TextTable:
    rows = [
        [label(row.split, row.metric), row.arm, *_test(row)]
        for row in condition.shown_rows(detail=False, headline=comparison.headline)
        if row.p is not None
    ]
    header = ["split", "arm", "on these rows", "p", "corrected", "win chance", "detectable"]
    note = (
        f"{SEEDS_ONLY} The 95% interval over seeds alone. p includes the same noise as the main "
        "table's interval. Win chance: that one more seed, given to both, puts the arm ahead on "
        "these rows. Detectable: the least true difference that such a study finds 4 times in 5."
    )
    return TextTable(f"Tests against {comparison.baseline}", header, rows, range(2, 7), [note])


def _test(row: Row) -> list[str]:
    whole = row.difference
    assert whole
    seeds = replace(whole, low=whole.seed_low, high=whole.seed_high, noise="seeds", rows_se=None)
    chance = "" if row.win_chance is None else f"{row.win_chance:.0%}"
    chance = {"100%": ">99%", "0%": "<1%"}.get(chance, chance)
    size = "" if row.detectable is None else row.declared.shown(row.detectable)
    return [
        interval(row.declared, seeds, "+"),
        p_value(row.p),
        p_value(row.p_corrected),
        chance,
        size,
    ]


def _budgets(select: Metric, searches: list[ArmSearch]) -> TextTable:
    sizes = {len(search.expected_best) for search in searches}
    doubling = {2**power for power in range(max(sizes, default=0).bit_length())}
    rows = [
        [str(size), *(_score(select, *s.expected_best[size - 1 : size]) for s in searches)]
        for size in sorted(sizes | doubling)
    ]
    note = (
        "The best search score among that many of the arm's configs, drawn at random. Like every "
        "search score, it holds some luck."
    )
    header = ["configs", *(search.arm for search in searches)]
    return TextTable(f"Best {select.name} to expect", header, rows, range(len(header)), [note])


def _importances(select: Metric, searches: list[ArmSearch]) -> TextTable:
    rows = [
        [search.arm, key, f"{share:.0%}"]
        for search in searches
        for key, share in search.importance.items()
    ]
    note = (
        "The share of the variance between configs that can be predicted with the setting and not "
        "without it, in the ranges tried. 0% means only that no effect stood out from the noise."
    )
    header = ["arm", "setting", "importance"]
    return TextTable(f"What moves {select.name}", header, rows, range(2, 3), [note])


def _fronts(select: Metric, searches: list[ArmSearch]) -> TextTable:
    ordinary = Metric(next((s.ordinary for s in searches if s.ordinary), ""), "higher")
    rows = []
    for search in searches:
        configs = {config.number: config for config in search.tried}
        for config in map(configs.__getitem__, search.front):
            scores = [_score(select, config.value), _score(ordinary, config.ordinary)]
            counts = [str(config.number), str(config.seeds)]
            rows.append([search.arm, *counts, *scores, brief(config.settings)])
    header = ["arm", "trial", "n", select.name, ordinary.name, "settings"]
    note = (
        "Of an arm's configs that ran every seed, those that no other beats on both. These are "
        "search scores."
    )
    if floors := [search.floor for search in searches if search.floor is not None]:
        note += (
            f" The constraint asks for at least {_score(ordinary, floors[0])} on {ordinary.name}."
        )
    return TextTable("Pareto front", header, rows, range(1, 5), [note])


def _score(metric: Metric, value: float | None = None) -> str:
    return "" if value is None else metric.shown(value)
