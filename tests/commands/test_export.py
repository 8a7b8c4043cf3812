import pytest
import transformers
import yaml

from despur import metrics
from despur.commands.export import export
from despur.models.classifier import Inputs
from despur.reports.model_card import Exported, model_card
from despur.reports.sheets import markdown
from despur.reports.wording import noise_note
from despur.study.comparison import compare
from despur.study.store import Store
from despur.study.winners import winning_runs
from support.own_files import pairs, write_csv
from support.simulated import simulate
from support.studies import small_job


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """It holds no weights, so an export trains them."""
    path = tmp_path_factory.mktemp("export") / "study"
    simulate(path, small_job())
    return path


def test_the_card_has_the_confirmed_figures_and_says_what_they_cover(study, tmp_path):
    [folder] = export(study, tmp_path, "aligned", None, print)
    card = (folder / "model/README.md").read_text(encoding="utf-8")
    assert yaml.safe_load(card.split("---\n")[1])["base_model"] == small_job()["model"]["name"]
    rows = compare(Store.open(study)).conditions[0].rows
    for row in rows:
        assert f"| {row.arm} | {metrics.shown(row.metric, row.estimate.mean)} ± " in card
    assert "2 fresh seed(s)" in card and "UNCONFIRMED" not in card
    assert markdown(noise_note(rows)[0]) in card
    assert str(study.parent) not in card
    classify = transformers.pipeline("text-classification", str(folder / "model"), top_k=None)
    labels = [answer["label"] for answer in classify(["the meal was good"])[0]]
    assert sorted(labels) == sorted(Store.open(study).manifest.conditions[0].labels)


def test_the_card_of_an_unconfirmed_and_retrained_model_says_both(tmp_path):
    roles = {"dev": "dev", "dev_shifted": "dev", "test": "test", "test_shifted": "test"}
    splits = {name: {"role": role, "share": 0.1} for name, role in roles.items()}
    splits["train"] = {"role": "train", "path": str(write_csv(tmp_path / "a.csv", pairs(100)))}
    task = {"name": "files", "text": ["premise", "hypothesis"], "label": "label", "splits": splits}
    job = small_job(task=task, confirm_seeds=0, arms={"<b>plain</b>": {}})
    simulate(tmp_path / "study", job)
    told = []
    [folder] = export(tmp_path / "study", tmp_path / "out", None, None, told.append)
    card = (folder / "model/README.md").read_text(encoding="utf-8")
    assert "UNCONFIRMED" in card and "trained again" in card and "<b>" not in card
    assert str(tmp_path) not in card and '"text_pair"' in card
    assert Inputs.read(folder / "model") == Inputs(2, ["premise", "hypothesis"])
    assert any("metrics differ" in line for line in told)


def test_the_card_names_no_encoders_folder(study):
    store = Store.open(study)
    [run] = winning_runs(store, ["aligned"], print)
    config = {
        "task": {"name": "planted"},
        "model": {"name": "/home/private/big"},
        "method": {"bias_model": {"source": "weak", "encoder": "/home/private/small"}},
    }
    card = model_card(Exported(run.place, config, run.labels, 1, run.record, False), compare(store))
    assert "name: big" in card and "encoder: small" in card
    assert "private" not in card and "base_model" not in card


def test_an_export_that_fails_leaves_nothing_in_the_way(study, tmp_path):
    def interrupt(text):
        if "metrics differ" in text:
            assert list(tmp_path.glob("out/*/model/model.safetensors"))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(study, tmp_path / "out", "aligned", None, interrupt)
    assert not list(tmp_path.glob("out/*"))
