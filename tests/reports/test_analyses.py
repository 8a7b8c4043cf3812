"""Each analysis, against the records and the models that it reads."""

import shutil
from statistics import fmean

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from despur.cli.main import app
from despur.commands.analyse import analyse_covariance, analyse_curve, analyse_sensitivity
from despur.commands.explain import analyse_saliency, analyse_surrogate
from despur.conclusions.comparison import compare
from despur.conclusions.history import History
from despur.data.batches import by_length
from despur.errors import InputError
from despur.metrics.metric import Metric
from despur.reports.analyses import by_condition
from despur.reports.plotting.panels import render
from despur.runner import winners
from despur.search.selection import Proposal, Trial, leader
from despur.storage.predictions import read_predictions
from despur.storage.records import RunKey
from despur.storage.store import SearchKey, Store
from support.simulated import loader, simulate
from support.studies import small_job
from support.trained import confirmed

MULTIPLIER, RATIO = "method.decorrelation.rff_multiplier", "method.purification.ratio"
DEPRO = {"decorrelation": {"rff_multiplier": 2}, "purification": {"ratio": 0.5}}


def peaks_apart(order, split):
    """Dev is best at (2, 0.7) and test at (4, 0.3)."""
    if not (method := order.config.method):
        return 0.5
    multiplier, ratio = (4, 0.3) if "test" in split else (2, 0.7)
    away = abs(method["decorrelation"].rff_multiplier - multiplier) / 50
    return 0.8 - away - abs(method["purification"].ratio - ratio) / 10 + order.key.seed % 2 / 100


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    space = {MULTIPLIER: [1, 2, 4], RATIO: [0.3, 0.7]}
    job = small_job(
        arms={"baseline": {}, "depro": {"method": DEPRO, "space": space}},
        search={"sampler": "grid"},
        conditions={"task.shortcut_rate": [0.5, 0.9]},
    )
    return simulate(tmp_path_factory.mktemp("grid"), job, peaks_apart)[0]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Twenty steps teach the arms to follow the day."""
    job = small_job(
        task={"name": "planted", "train_rows": 200, "eval_rows": 100},
        arms={
            "baseline": {},
            "depro": {"method": DEPRO},
            "mixed": {"method": {"mixed_capacity": {}}},
        },
        seeds=1,
        confirm_seeds=1,
    )
    job["train"] |= {"steps": 20}
    return confirmed(tmp_path_factory.mktemp("trained"), job)


@pytest.fixture(autouse=True)
def load_the_encoder_once(monkeypatch):
    monkeypatch.setattr(winners, "study_loader", lambda store, data: loader())


def held_line(rows, key):
    line = {}
    for row in rows:
        if (row["setting"], row["others_held"]) == (key, True):
            line.setdefault(row["at_number"], []).append(row["value"])
    return {at: fmean(values) for at, values in line.items()}


def test_sensitivity_holds_the_other_settings_at_the_winners(grid):
    found = analyse_sensitivity(grid, [], [], [], oracle=False)
    assert {(row["split"], row["oracle"]) for row in found.rows} == {("dev_shifted", False)}
    assert len(found.rows) == 2 * 2 * 6 * 2
    assert held_line(found.rows, MULTIPLIER) == pytest.approx({1: 0.785, 2: 0.805, 4: 0.765})
    assert held_line(found.rows, RATIO) == pytest.approx({0.3: 0.765, 0.7: 0.805})


def test_an_oracle_view_says_so_in_its_name_its_data_and_its_figure(grid):
    asked = ["--oracle", "--metric", "test_shifted", "--setting", "ratio"]
    done = CliRunner().invoke(app, ["analyse", "sensitivity", str(grid.folder.path), *asked])
    data, svg, pdf, png = done.stdout.splitlines()
    assert data.endswith("analysis/sensitivity-oracle.parquet")
    rows = pq.read_table(data).to_pylist()
    assert all(row["oracle"] for row in rows)
    assert held_line(rows, RATIO) == pytest.approx({0.3: 0.805, 0.7: 0.765})
    assert (grid.folder.path / svg).read_text().count("ORACLE") == 3
    assert (grid.folder.path / pdf).read_bytes().startswith(b"%PDF")
    assert Image.open(png).format == "PNG"


def test_an_oracle_view_waits_for_the_end_of_the_study(tmp_path):
    store = simulate(tmp_path, small_job(), stop_after=8)[0]
    assert analyse_sensitivity(store, [], [], [], oracle=False).rows
    with pytest.raises(InputError, match="after the fact"):
        analyse_sensitivity(store, [], [], [], oracle=True)


def test_seeds_with_opposite_gaps_dont_make_a_config_the_best():
    gap = Metric("winobias/gap", "zero")
    wild = Trial(Proposal(0, "", {}), gap, {0: -0.3, 1: 0.3}, all_seeds=2)
    steady = Trial(Proposal(1, "", {}), gap, {0: 0.1, 1: 0.1}, all_seeds=2)
    assert leader([wild, steady]) is steady


def test_the_curve_holds_each_winners_confirmed_mean(grid):
    rows = analyse_curve(grid, None, ["test_shifted"]).rows
    assert {(row["arm"], row["at"]): row["mean"] for row in rows} == pytest.approx(
        {
            (arm, at): mean
            for arm, mean in [("baseline", 0.5), ("depro", 0.725)]
            for at in (0.5, 0.9)
        }
    )
    assert {row["token_alone"] for row in rows} == {None}


def test_the_leak_curve_has_the_line_of_the_token_alone(grid):
    comparison, manifest = compare(grid), Store.open(grid.folder.path).manifest
    manifest.job.task["name"] = "snli_leak"
    for condition, rate in zip(manifest.conditions, (0, 0.7), strict=True):
        condition.values["task.leak_rate"] = rate
        del condition.values["task.shortcut_rate"]
    found = by_condition.curve_analysis(manifest, comparison, "task.leak_rate", ["test/accuracy"])
    assert {row["at"]: row["token_alone"] for row in found.rows} == pytest.approx(
        {0: 1 / 3, 0.7: 0.8}
    )
    svg = render(found.panels, ["svg"]).files["svg"].decode()
    assert "(2p + 1) / 3" in svg
    assert "strong leak from 0.25" in svg


def test_the_baselines_covariance_comes_from_the_same_training(trained):
    told = []
    found = analyse_covariance(trained, 1, None, told.append)
    assert "trained again" in told[0]
    assert not [line for line in told if "differ" in line]
    curves = {}
    for row in found.rows:
        curves.setdefault((row["arm"], row["weights"]), []).append(row["value"])
    assert curves["baseline", "learnt"] == curves["baseline", "uniform"]
    assert sum(curves["depro", "learnt"]) < sum(curves["depro", "uniform"])
    key = RunKey(History(trained, SearchKey("", "depro")).winner().config_id, 1_000_000)
    logged = trained.whole_record(key).curves["decorrelation/covariance_uniform"]
    assert curves["depro", "uniform"] == [value / 4 for _, value in logged]
    assert {row["arm"] for row in analyse_covariance(trained, 0, None, told.append).rows} == {
        "depro"
    }


@pytest.mark.parametrize(("arm", "kept"), [("baseline", True), ("mixed", False)])
def test_a_loaded_model_predicts_what_its_run_did(trained, tmp_path, arm, kept):
    ignored = shutil.ignore_patterns(*[] if kept else ["*.safetensors"])
    store, told = (
        Store.open(shutil.copytree(trained.folder.path, tmp_path / "s", ignore=ignored)),
        [],
    )
    (run,) = winners.winning_runs(store, [arm], None, told.append)
    model = winners.load_model(store, run, loader(), told.append)
    tokens = loader().inputs(run.config).corpus.splits["test_shifted"].tokens
    (batch,) = by_length(tokens, 10**6, torch.device("cpu"))
    classes = model(batch).logits_nc.argmax(1)[np.argsort(batch.rows_n)]
    stored = read_predictions(store.folder.path, run.record.key).to_pylist()
    said = [row["prediction"] for row in stored if row["split"] == "test_shifted"]
    assert [run.labels[number] for number in classes] == said
    assert len(set(said)) == 2 or not kept
    assert len(told) == (not kept)


def surrogate(store, split="test_shifted", words=("Friday",), arms=()):
    return analyse_surrogate(
        store, arms, split, words=words, tokens=2000, ridge=None, data=None, tell=print
    )


def test_the_surrogate_finds_the_planted_shortcut(trained):
    found = surrogate(trained)
    top = max((r for r in found.rows if r["label"] == "positive"), key=lambda r: r["coefficient"])
    assert (top["token"], top["named"]) == ("friday", True)
    assert top["r2"] > top["r2_cross_validated"] > 0.8
    assert "mean of friday: negative -" in found.notes[1]
    assert "friday → positive" in render(found.panels, ["svg"]).files["svg"].decode()


def test_saliency_keeps_each_arms_share_of_the_tokens(trained):
    found = analyse_saliency(trained, [], None, rows=[100], data=None, tell=print)
    for arm, ratio in (("baseline", 0.7), ("depro", 0.5)):
        first, *rows, last = (row for row in found.rows if row["arm"] == arm)
        assert (first["token"], first["kept"], last["kept"]) == ("[CLS]", False, False)
        assert first["purified"] == (arm == "depro")
        ranked = [row["kept"] for row in sorted(rows, key=lambda row: -row["saliency"])]
        assert ranked == [i < int(ratio * len(rows) + 0.5) for i in range(len(rows))]
    assert rows[-1]["token"] in render(found.panels, ["svg"]).files["svg"].decode()


def saliency(store, split=None, rows=()):
    return analyse_saliency(store, [], split, rows=rows, data=None, tell=print)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda g, t: analyse_sensitivity(g, [], [], ["test"], False), "test split.*add --oracle"),
        (lambda g, t: analyse_sensitivity(g, ["depor"], [], [], False), "did you mean 'depro'"),
        (lambda g, t: analyse_sensitivity(g, [], ["beta"], [], False), "doesn't vary this"),
        (lambda g, t: analyse_sensitivity(g, [], [], ["dev/f1"], False), "no such metric"),
        (lambda g, t: analyse_sensitivity(t, [], [], [], False), "no sensitivity to show"),
        (lambda g, t: analyse_curve(t, None, []), "needs `conditions`"),
        (lambda g, t: analyse_curve(g, "rate", []), "no such numeric condition"),
        (lambda g, t: analyse_covariance(g, 1, None, print), "holds `decorrelation`"),
        (lambda g, t: surrogate(t, split="train"), "no such dev or test split"),
        (lambda g, t: surrogate(t, words=["not at all"]), "expected one word"),
        (lambda g, t: saliency(t, rows=[0]), "has rows 1 to 100"),
        (lambda g, t: saliency(t, rows=range(1, 70)), "more than a figure's 120"),
        (lambda g, t: saliency(g), "no longer holds the rows"),
    ],
)
def test_what_cannot_be_shown_is_refused(grid, trained, ask, message):
    with pytest.raises(InputError, match=message):
        ask(grid, trained)
