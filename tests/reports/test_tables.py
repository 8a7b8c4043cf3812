import csv
import io
import json
import statistics
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from despur.conclusions.comparison import compare
from despur.conclusions.status import Failure, study_status
from despur.metrics.metric import Metric
from despur.reports.tables import comparison_table
from despur.reports.tables.formats import TextTable, as_csv, as_latex, as_markdown
from despur.reports.tables.terminal import comparison_view, status_view
from support import simulated
from support.simulated import peak_at_beta_one, simulate
from support.studies import small_job

AWKWARD = "=1+1 [bold]|_x_ & $5% <b>\\ ../é"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    arms = {"baseline": {}, AWKWARD: small_job()["arms"]["aligned"], "same": {}}
    return simulate(tmp_path_factory.mktemp("tables"), small_job(arms=arms, confirm_seeds=4))


def shown(view):
    console = Console(file=io.StringIO(), width=300)
    console.print(view)
    return console.file.getvalue()


def test_the_figures_are_the_confirm_runs_paired_by_seed(study):
    store, trained = study
    confirming = sorted((o for o in trained if o.key.seed >= 2), key=lambda order: order.key.seed)
    arm, baseline = (
        [peak_at_beta_one(o, "test") for o in confirming if bool(o.config.method) == aligned]
        for aligned in (True, False)
    )
    rows = json.loads(comparison_table.to_json(compare(store)))["conditions"][0]["rows"]
    found = {row["arm"]: row for row in rows if row["split"] == "test"}
    assert found[AWKWARD]["estimate"]["n"] == 4
    assert found[AWKWARD]["estimate"]["mean"] == pytest.approx(statistics.mean(arm))
    gaps = [a - b for a, b in zip(arm, baseline, strict=True)]
    assert found[AWKWARD]["difference"]["sd"] == pytest.approx(statistics.stdev(gaps))
    verdicts = [row["verdict"] for row in found.values()]
    assert verdicts == [None, "better", "within noise"]


def test_users_text_stays_text_in_every_format(study):
    store, comparison = study[0], compare(study[0])
    lines = shown(comparison_view(comparison, detail=False)).splitlines()
    assert sum(line.startswith(f"  {AWKWARD}") for line in lines) == 4
    assert lines[lines.index("", -4) + 1].startswith(f"In a typical run, {AWKWARD} beats baseline")
    assert AWKWARD in shown(status_view(study_status(store)))
    arms = {row["arm"] for row in csv.DictReader(io.StringIO(comparison_table.to_csv(comparison)))}
    assert arms == {"baseline", "same", "'" + AWKWARD}
    page = (
        MarkdownIt().enable("table").render(comparison_table.to_markdown(comparison, detail=False))
    )
    assert page.count(r">=1+1 [bold]|_x_ &amp; $5% &lt;b&gt;\ ../é</td>") == 4
    escaped = r"=1+1 {[}bold{]}\textbar{}\_x\_ \& \$5\% \textless{}b\textgreater{}\textbackslash{}"
    assert comparison_table.to_latex(comparison, detail=False).count(f"& {escaped}") == 4
    assert len(list((store.folder.path / "proposals").glob("*/choice-001.json"))) == 3


@pytest.mark.parametrize(
    "name", ["two\nlines", "1. first", "- dash", "\r=cmd", "a\x1b[31m", " # x"]
)
def test_a_name_cannot_break_out_of_its_cell_or_its_note(name):
    table = TextTable(name, ["arm", "n"], [[name, "5"]], range(1, 2), [name])
    tokens = MarkdownIt().enable("table").parse(as_markdown(name, [table], [name]))
    opened = [token.tag for token in tokens if token.nesting == 1 and token.tag != "p"]
    assert opened == ["table", "thead", "tr", "th", "th", "tbody", "tr", "td", "td", "ul", "li"]
    plain = TextTable("x", ["arm", "n"], [["x", "5"]], range(1, 2), ["x"])
    assert len(as_latex(name, [table]).splitlines()) == len(as_latex("x", [plain]).splitlines())
    (line,) = as_csv([[name, -1.5]]).splitlines()
    assert line.lstrip()[0] not in "=+-@"
    assert line.isprintable() and line.endswith(",-1.5")


def test_a_long_latex_table_breaks_between_splits_and_loses_no_row():
    rows = [["" if i % 3 else "split", f"row{i}"] for i in range(90)]
    pages = as_latex("", [TextTable("t", ["split", "arm"], rows, range(0))]).split(r"\midrule")[1:]
    assert [page.count("& row") for page in pages] == [42, 42, 6]
    assert all(page.startswith("\nsplit") for page in pages)


def test_without_confirm_seeds_every_format_says_so(tmp_path):
    comparison = compare(simulate(tmp_path, small_job(confirm_seeds=0))[0])
    assert set(comparison.conditions[0].rows[0].by_seed) == {0, 1}
    for text in (
        shown(comparison_view(comparison, detail=False)),
        comparison_table.to_json(comparison),
        comparison_table.to_markdown(comparison, detail=False),
        comparison_table.to_latex(comparison, detail=False),
    ):
        assert "UNCONFIRMED" in text
    assert comparison.answer.startswith("These figures are UNCONFIRMED, so nothing is claimed")
    assert not {row.verdict for row in comparison.conditions[0].rows} & {"better", "worse"}
    assert (
        next(csv.DictReader(io.StringIO(comparison_table.to_csv(comparison))))["confirmed"]
        == "false"
    )


@pytest.mark.parametrize("status", ["diverged", "failed"])
@pytest.mark.parametrize("arm", ["aligned", "baseline"])
def test_no_claim_rests_on_the_seeds_that_survived(tmp_path, status, arm):
    def score(order, split):
        lost = bool(order.config.method) == (arm == "aligned") and order.key.seed == 1_000_001
        return status if lost else peak_at_beta_one(order, split)

    assert (
        "aligned beats" in compare(simulate(tmp_path / "a", small_job(confirm_seeds=5))[0]).answer
    )
    comparison = compare(simulate(tmp_path / "b", small_job(confirm_seeds=5), score)[0])
    assert f"{arm}: seed 1000001 {status}" in shown(comparison_view(comparison, detail=False))
    assert comparison.answer.startswith("There is no answer")
    assert f"{arm} (1 of 5 {status})" in comparison.answer
    rows = comparison.conditions[0].rows
    assert {row.verdict for row in rows} == {None, "no claim: runs lost"}
    assert {(row.estimate.n, row.lost) for row in rows if row.arm == arm} == {(4, 1)}


def test_without_a_test_split_a_search_gets_no_claim(tmp_path, monkeypatch):
    monkeypatch.setattr(simulated, "SPLITS", {"dev": "dev", "dev_shifted": "dev"})
    comparison = compare(simulate(tmp_path, small_job(confirm_seeds=5))[0])
    assert comparison.answer.startswith("Without a test split, nothing is claimed")
    assert {row.verdict for row in comparison.conditions[0].rows} == {None, "looks better"}


def test_a_terminal_has_one_line_between_the_table_and_the_answer(tmp_path):
    store, _ = simulate(tmp_path, small_job(space={"train.lr": [1e-3, 2e-3]}))
    comparison = compare(store)
    # Simulated runs store no predictions, which is the one thing here to be cautious about.
    [caution] = comparison.conditions[0].cautions
    after = shown(comparison_view(comparison, detail=False)).rpartition("Winner of")[2]
    _, method, *rest = filter(None, map(str.strip, after.splitlines()))
    assert "--detail" in method and " ".join(rest) == f"{caution} {comparison.answer}"
    assert "Holm" in shown(comparison_view(compare(store, detail=True), detail=True))


def test_mid_study_there_are_dev_scores_and_a_time_left_but_no_test_metric(tmp_path):
    store, _ = simulate(tmp_path, small_job(), stop_after=7)
    found = study_status(store, workers=2)
    assert (found.runs_done, found.runs, found.complete) == (7, 14, False)
    assert found.seconds_left() == 7 * 2.0 / 2
    assert "test" not in shown(status_view(found))
    assert compare(store).answer.startswith("There is no answer yet")
    assert {row.arm for row in compare(store).conditions[0].rows} <= {"baseline"}


def test_other_metrics_get_their_own_units_and_direction_and_an_undefined_one_is_left_out(tmp_path):
    store, trained = simulate(tmp_path, small_job(confirm_seeds=5))
    for order in trained:
        record = store.whole_record(order.key)
        score = record.splits["test"].metrics["accuracy"]
        found = {"f1": score, "gap": score - 1, "bias_mean": 1 - score, "muc/f1": float("nan")}
        test = replace(record.splits["test"], metrics=found)
        store.add_record(replace(record, splits=record.splits | {"test": test}))
    store.manifest.metrics["test/gap"] = {"direction": "zero"}
    store.manifest.metrics["test/bias_mean"] = {"direction": "zero", "unit": "number"}
    comparison = compare(store)
    (condition,) = comparison.conditions
    cells = comparison_table.cells(condition, detail=True)
    starts = {row[0]: i for i, row in enumerate(cells)}
    f1, gap, bias = (cells[starts[f"test/{name}"] + 1] for name in ("f1", "gap", "bias_mean"))
    assert [f1[-1], gap[-1], bias[-1]] == ["better"] * 3
    assert float(f1[5]) == -float(gap[5]) == pytest.approx(-100 * float(bias[5]))
    assert comparison_table.title(comparison, condition) == "small, scores in % (but for bias_mean)"
    assert "F1 rises by" in comparison.answer
    assert "NaN" not in comparison_table.to_json(comparison)


@pytest.mark.parametrize(
    ("names", "said"), [("abc", "a, b and c"), ("abcdef", "a, b, c and 3 others")]
)
def test_arms_without_a_winner_are_named_together(tmp_path, names, said):
    job = small_job(arms={name: {} for name in names})
    comparison = compare(simulate(tmp_path, job, lambda order, split: "diverged")[0])
    assert comparison.answer.endswith(f"There is no winner for {said}.")


def test_a_lone_arms_search_score_is_called_unconfirmed(tmp_path):
    store = simulate(tmp_path, small_job(arms={"alone": {}}, confirm_seeds=0))[0]
    assert "UNCONFIRMED" in compare(store).answer


def test_only_a_difference_keeps_a_minus_before_zero():
    assert [Metric("gap", "zero").shown(-1e-4, sign) for sign in ("", "+")] == ["0.0", "-0.0"]


def test_a_failures_cause_cannot_steer_the_terminal(study):
    failure = Failure("arm", "failed", "bad row \x1b[2J", 1)
    assert "bad row  [2J" in shown(status_view(replace(study_status(study[0]), failures=[failure])))


def test_no_gain_of_over_a_hundred_points_is_spoken_of(tmp_path):
    def noisy(order, split):
        return 0.5 + 0.2 * bool(order.config.method) * (order.key.seed % 2)

    found = compare(simulate(tmp_path, small_job(confirm_seeds=2), noisy)[0])
    assert found.conditions[0].rows[-1].detectable > 1
    assert found.answer.endswith("too few seeds to prove any gain.")
