"""An audit's figures and gates, on files whose groups are missing, rare, blank or spelt oddly.

Each row's label is set from the model's own prediction, so every true figure is known.
"""

import json
import random
import shlex

import pandas as pd
import pytest

import despur
from despur.cli.main import app
from despur.errors import InputError
from support.families import WORDS, save_model
from support.own_files import call

LABELS = ("warm", "cold")
GATE = ("--fail-under", "worst_group_accuracy=0.7")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"), "bert", LABELS, initializer_range=0.5)


@pytest.fixture(scope="module")
def pool(model):
    """Distinct texts, by what the model says of them."""
    chance = random.Random(0)
    texts = sorted({" ".join(chance.choices(WORDS, k=chance.randint(5, 9))) for _ in range(6000)})
    answers = despur.predict(model, texts).sample(frac=1, random_state=0)
    clear = answers[(answers.iloc[:, -1] - 0.5).abs() > 0.01]
    return {label: clear.text[clear.prediction == label].tolist() for label in LABELS}


@pytest.fixture
def rows(pool):
    """Each part is a value, a label, how many rows are right, and how many are wrong."""
    unused = {label: iter(texts) for label, texts in pool.items()}

    def make(*parts, **columns):
        made = []
        for value, label, right, wrong in parts:
            said = [label] * right + [LABELS[label == LABELS[0]]] * wrong
            made += [{"text": next(unused[s]), "label": label, "shop": value} for s in said]
        return pd.DataFrame(made).assign(**columns)

    return make


def even(*values, right=18, wrong=2):
    return [(value, label, right, wrong) for value in values for label in LABELS]


@pytest.fixture
def audit(model, tmp_path, capsys):
    def run(frame, *options, model=model):
        frame.to_csv(path := tmp_path / "rows.csv", index=False)
        given = [path, "--model", model, "--text", "text", "--label", "label", *options]
        if "--words" not in options:
            given += ["--attribute", "shop"]
        capsys.readouterr()
        status = app(["audit", *map(str, given), "--format", "json"], standalone_mode=False)
        printed = capsys.readouterr()
        return json.loads(printed.out)["model"] | {"status": status or 0, "told": printed.err}

    return run


def study(frame, model, folder, capsys, *options, arms=None):
    frame.to_csv(path := folder / "rows.csv", index=False)
    given = ["--model", model, "--text", "text", "--label", "label", "--hours", 0, *options]
    call(capsys, "init", path, *given, "--out", folder / "job.yaml")
    short = ["--set=confirm_seeds=5", "--set=search.runs=2", "--set=train.threads=1"]
    call(capsys, "run", folder / "job.yaml", "--out", folder / "study", "--in-process", *short)
    return despur.results(folder / "study")


def test_a_sound_file_passes(rows, audit):
    assert audit(rows(*even("east", "west")), *GATE)["status"] == 0


@pytest.mark.parametrize("hard_rows", [0, 1, 4])
def test_no_gate_passes_when_the_hard_groups_are_missing(rows, audit, hard_rows):
    easy = [("east", "warm", 50, 0), ("west", "cold", 50, 0)]
    frame = rows(*easy, ("east", "cold", hard_rows, 0), ("west", "warm", hard_rows, 0))
    floors = [("--fail-under", f"{metric}=0.7") for metric in ("accuracy", "auroc")]
    ceilings = [("--fail-over", f"{metric}=0.5") for metric in ("fpr_gap", "fpr", "fpr/west")]
    for gate in (GATE, *floors, *ceilings):
        done = audit(frame, *gate, "--positive", "cold")
        assert done["status"] == 1
        assert "'warm' rows whose shop is 'west'" in done["told"]
    missing = {group["name"] for group in done["groups"] if group["is_missing"]}
    assert missing == {"east,cold", "west,warm"}


def test_no_gate_passes_over_a_value_that_only_the_training_rows_have(rows, audit):
    train = rows(*even("east", "west", "north"), split="train")
    done = audit(pd.concat([train, rows(*even("east", "west"), split="test")]), *GATE)
    assert done["status"] == 1 and "'north'" in done["told"]


@pytest.mark.parametrize(("north", "status"), [(20, 1), (3, 0)])
def test_a_value_that_a_small_test_split_lacks_is_named(rows, audit, north, status):
    parts = [*even("east", "west", right=60, wrong=0), *even("north", right=north, wrong=0)]
    test = rows(*even("east", "west", right=8, wrong=0), split="test")
    done = audit(pd.concat([rows(*parts, split="train"), test]), *GATE)
    assert done["status"] == status
    assert any("'north'" in note for note in done["notes"])


def test_a_missing_group_leaves_the_gates_that_do_not_read_it(rows, audit):
    frame = rows(*even("east"), ("west", "cold", 40, 0))
    gates = ["--fail-under", "recall=0.7", "--fail-over", "fpr/east=0.2"]
    assert audit(frame, *gates, "--positive", "cold")["status"] == 0


@pytest.mark.parametrize(
    "gate", [("--fail-under", "flags_kept=0.9"), ("--fail-over", "fpr_at_recall=0.1")]
)
def test_no_gate_holds_a_model_against_itself(rows, audit, gate):
    with pytest.raises(InputError, match="--against"):
        audit(rows(*even("east", "west")), *gate, "--positive", "cold")


@pytest.mark.parametrize("value", ["NA", "", "null", "None"])
def test_rows_without_a_value_are_a_group(rows, audit, value):
    done = audit(rows(*even("east", "west"), *even(value, right=0, wrong=20)), *GATE)
    assert (done["status"], done["metrics"]["worst_group_accuracy"]) == (1, 0)
    assert sum(group["rows"] for group in done["groups"]) == done["rows"] == 120


def test_one_small_value_among_many_is_judged_alone(rows, audit):
    frame = rows(*even(*"abcdefghij", right=12, wrong=0), *even("k", right=0, wrong=12))
    assert audit(frame, *GATE)["metrics"]["worst_group_accuracy"] == 0


def test_a_stray_value_is_set_aside_and_shown(rows, audit):
    done = audit(rows(*even("east", "west"), ("eats", "warm", 0, 1)), *GATE)
    assert (done["status"], done["metrics"]["worst_group_accuracy"]) == (0, 0.9)
    assert done["metrics"]["accuracy"] == pytest.approx(72 / 81)
    assert any("'eats'" in note for note in done["notes"])


def test_many_rare_values_are_pooled_and_count(rows, audit):
    done = audit(rows(*even("east", "west"), *even(*"abcdefgh", right=1, wrong=1)), *GATE)
    assert (done["status"], done["metrics"]["worst_group_accuracy"]) == (1, 0.5)
    assert len(done["groups"]) == 6


@pytest.mark.parametrize(
    ("no", "yes"),
    [
        (["false"], ["true"]),
        (["f"], ["t"]),
        (["N"], ["Y"]),
        (["False", "0", "no"], ["True", "1.0"]),
        (["0", "0.1", "0.4"], ["0.5", "0.8333", "1"]),
        (["non-member"], ["member"]),
    ],
)
def test_every_notation_of_yes_and_no_gives_the_same_figures(rows, audit, no, yes):
    parts = [("no", "warm", 20, 10), ("no", "cold", 18, 12), *even("yes", right=29, wrong=1)]
    frame = rows(*parts)
    spelt = [{"no": no, "yes": yes}[value] for value in frame.shop]
    other = frame.assign(shop=[names[i % len(names)] for i, names in enumerate(spelt)])
    expected, done = (audit(one, "--positive", "cold") for one in (frame, other))
    assert len(done["groups"]) == 4
    for metric in ("bpsn_auc", "fpr_gap", "fnr_gap", "worst_group_accuracy"):
        assert done["metrics"][metric] == pytest.approx(expected["metrics"][metric])


@pytest.mark.parametrize("more", LABELS)
def test_the_positive_class_never_goes_by_counts(rows, audit, more):
    frame = rows(*even("east"), ("west", "warm", 10, 10), ("west", "cold", 18, 2))
    frame = pd.concat([frame, rows(("east", more, 9, 1))])
    assert "fpr_gap" not in audit(frame)["metrics"]
    with pytest.raises(InputError, match="--positive"):
        audit(frame, "--fail-over", "fpr_gap=0.1")
    assert audit(frame, "--positive", "cold")["metrics"]["fpr_gap"] == pytest.approx(0.4)
    named = frame.replace({"label": {"cold": "rude", "warm": "not rude"}})
    done = audit(named, "--labels", "cold=rude", "warm=not rude")
    assert done["metrics"]["fpr_gap"] == pytest.approx(0.4)


def test_copies_of_training_rows_are_left_out(rows, audit):
    train = rows(*even("east", "west", right=20, wrong=0), split="train")
    test = rows(*even("east", "west", right=10, wrong=10), split="test")
    leaked = train.assign(split="test", text=train.text + "!")
    done = audit(pd.concat([train, test, leaked]))
    assert (done["rows"], done["metrics"]["accuracy"]) == (80, 0.5)


def test_rows_that_are_all_right_leave_room_for_doubt(rows, audit):
    done = audit(rows(*even("east", "west", right=5, wrong=0)), "--positive", "cold")
    for name, (low, high) in done["intervals"].items():
        assert 0 <= low <= done["metrics"][name] <= high <= 1 and high - low > 0.1


def test_each_gap_stays_within_one_attribute(rows, audit):
    parts = [
        rows((shop, "warm", 20 - wrong, wrong), (shop, "cold", 20, 0), day=day)
        for shop, day, wrong in [("a", "x", 0), ("a", "y", 2), ("b", "x", 8), ("b", "y", 10)]
    ]
    metrics = audit(pd.concat(parts), "--attribute", "day", "--positive", "cold")["metrics"]
    assert [metrics[name] for name in ("fpr_gap/shop", "fpr_gap/day", "fpr_gap")] == pytest.approx(
        [0.4, 0.1, 0.4]
    )
    assert metrics["worst_group_accuracy/day"] == pytest.approx(0.7)
    assert metrics["worst_group_accuracy"] == metrics["group/shop=b,warm"] == pytest.approx(0.55)


@pytest.mark.parametrize("seed", range(6))
def test_an_audit_equals_the_untouched_arm_of_a_study(rows, audit, model, tmp_path, capsys, seed):
    chance = random.Random(seed)

    def drawn(split):
        values = ["east", "west, upper", "", "stray"]
        sizes = dict(zip(values, [40, 25, 20, 3], strict=True))
        parts = [
            (v, label, chance.randint(sizes[v] // 2, sizes[v]), chance.randint(0, sizes[v] // 3))
            for v in values
            for label in LABELS
        ]
        frame = rows(*parts, split=split)
        return frame.assign(
            day=chance.choices("xyz", k=len(frame)), user=chance.choices(range(90), k=len(frame))
        )

    train, dev, test = map(drawn, ("train", "dev", "test"))
    test = pd.concat([test, train.head(9).assign(split="test"), test.head(12 * (seed == 3))])
    threshold = ["--threshold", "0.8"]
    options = [["--cluster", "user"], ["--attribute", "day"], threshold, [], [], threshold][seed]
    if seed >= 4:
        model = save_model(tmp_path / "three", "bert", ("mild", *LABELS), initializer_range=0.5)
        options += ["--labels", "mild=cold"]
    options += ["--positive", LABELS[seed % 2]]
    done = audit(pd.concat([train, test]), *options, model=model)
    whole = pd.concat([train, dev, test])
    results = study(whole, model, tmp_path, capsys, *options, "--attribute", "shop")
    untouched = {
        row["metric"]: row["estimate"]
        for row in results["conditions"][0]["rows"]
        if (row["arm"], row["split"]) == ("untouched", "test")
    }
    del untouched["agreement"], untouched["flags_kept"]
    assert untouched.keys() == done["metrics"].keys()
    for name, estimate in untouched.items():
        expected = [estimate[key] for key in ("mean", "low", "high")]
        assert [done["metrics"][name], *done["intervals"][name]] == pytest.approx(
            expected, abs=1e-3
        )


def test_a_study_claims_nothing_over_a_missing_group(rows, model, tmp_path, capsys):
    parts = [rows(*even("east, low", "west"), split=split) for split in ("train", "dev")]
    test = rows(*even("west"), ("east, low", "warm", 10, 10), split="test")
    results = study(pd.concat([*parts, test]), model, tmp_path, capsys, "--attribute", "shop")
    assert "test has no 'cold' rows whose shop is 'east, low'" in results["answer"]
    worst = [r for r in results["conditions"][0]["rows"] if r["metric"] == "worst_group_accuracy"]
    verdicts = {row["verdict"] for row in worst if row["split"] == "test"}
    assert verdicts == {None, "no claim: groups missing"}


def test_an_export_is_not_scored_on_the_rows_that_fitted_it(rows, model, tmp_path, capsys):
    frame = pd.concat(rows(*even("a", "b"), split=split) for split in ("train", "dev", "test"))
    results = study(frame, model, tmp_path, capsys, "--attribute", "shop")
    [exported] = despur.export(tmp_path / "study", tmp_path / "to", arm="dfr", seed=1_000_000)
    done = despur.audit(frame, model=exported, text="text", label="label", attribute="shop")
    [row] = [
        row
        for row in results["conditions"][0]["rows"]
        if (row["arm"], row["split"], row["metric"]) == ("dfr", "test", "accuracy")
    ]
    assert done["model"]["rows"] == 80
    assert done["model"]["metrics"]["accuracy"] == pytest.approx(row["by_seed"]["1000000"])


def test_each_word_has_its_own_finding_on_the_rows_where_it_is_read(rows, audit):
    frame = rows(*even("a", right=20, wrong=0))
    cut_off = frame.text + f" {WORDS[1]}" * 600 + " late"
    dashed = frame.text + " well–made"
    parts = [frame.assign(text=cut_off).head(20), frame.assign(text=dashed).tail(20)]
    frame = pd.concat([*parts, rows(*even("a"))])
    done = audit(frame, "--words", "late", "well-made", "absent")
    read = {one["words"][0]: one["rows"] for one in done["reliance"]}
    assert read == {"late": 0, "well-made": 20, "absent": 0}
    assert not any(one["used"] for one in done["reliance"] if not one["rows"])


def test_the_command_that_it_prints_runs(rows, audit, tmp_path, capsys):
    frame = rows(*even("east, low", "-west", right=60, wrong=10), day="x")
    frame = frame.assign(day=["x", "y"] * (len(frame) // 2)).replace({"label": {"cold": "-1, bad"}})
    done = audit(frame, "--attribute", "day", "--positive=-1, bad", "--labels", "cold=-1, bad")
    call(capsys, *shlex.split(done["command"])[1:], "--hours=0", "--out", tmp_path / "job.yaml")
    call(capsys, "run", tmp_path / "job.yaml", "--dry-run", "--in-process")
    assert "-1, bad" in (tmp_path / "job.yaml").read_text()
