from dataclasses import replace

import pytest
import torch
import transformers
import yaml
from safetensors.torch import load_file

from despur.commands.export import export
from despur.conclusions.comparison import compare
from despur.errors import InputError, StudyError
from despur.models.inputs import Inputs
from despur.reports.exports.model_card import Exported, model_card
from despur.reports.sharing import Redaction
from despur.reports.tables.estimates import noise_note
from despur.reports.tables.formats import markdown
from despur.runner.weights import add_run
from despur.runner.winners import winning_runs
from despur.storage.migrations import FORMAT
from despur.storage.store import Store
from support.own_files import call, pairs, write_csv
from support.simulated import simulate
from support.studies import small_job
from support.trained import trained


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """It holds no weights, so an export trains them."""
    path = tmp_path_factory.mktemp("export") / "study"
    simulate(path, small_job())
    return path


def test_the_card_has_the_confirmed_figures_and_says_what_they_cover(study, tmp_path):
    [folder] = export(study, tmp_path, "aligned", None, print, seed=1_000_000)
    card = (folder / "model/README.md").read_text(encoding="utf-8")
    assert yaml.safe_load(card.split("---\n")[1])["base_model"] == small_job()["model"]["name"]
    rows = compare(Store.open(study)).conditions[0].rows
    assert "| dev" not in card
    for row in (row for row in rows if row.role == "test"):
        assert f"| {row.arm} | {row.declared.shown(row.estimate.mean)} ± " in " ".join(card.split())
    assert "2 fresh seeds" in card and "UNCONFIRMED" not in card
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
    [folder] = export(tmp_path / "study", tmp_path / "out", None, None, told.append, seed=0)
    card = (folder / "model/README.md").read_text(encoding="utf-8")
    assert "UNCONFIRMED" in card and "trained again" in card and "<b>" not in card
    assert str(tmp_path) not in card and '"text_pair"' in card
    inputs = Inputs.read(folder / "model")
    assert (inputs.texts, inputs.columns) == (2, ("premise", "hypothesis"))
    assert any("metrics differ" in line for line in told)


def test_the_card_names_no_encoders_folder(study):
    store = Store.open(study)
    [run] = winning_runs(store, ["aligned"], None, print)
    config = {
        "task": {"name": "planted"},
        "model": {"name": "/home/private/big"},
        "method": {"bias_model": {"source": "weak", "encoder": "/home/private/small"}},
    }
    card = model_card(
        Exported(
            run.search_key, config, run.labels, Inputs(1), run.record, False, store.manifest.metric
        ),
        compare(store),
        Redaction.of_study(store, config),
    )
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


def collapsing(folder, fates):
    """A really trained study, whose runs' records then take each seed's dev score and collapse."""
    job = small_job(arms={"baseline": {}}, seeds=0, confirm_seeds=len(fates), search={})

    def with_fate(store, record, *rest):
        score, collapse = fates[record.key.seed - 1_000_000]
        splits = {
            # The seed that is worst on dev is the best on test.
            name: replace(own, metrics={"accuracy": score if own.role == "dev" else 1 - score})
            for name, own in record.splits.items()
        }
        add_run(store, replace(record, splits=splits, collapse=collapse), *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("despur.runner.driver.add_run", with_fate)
        return trained(folder, job, None)


def test_the_export_is_the_best_sound_seed_on_dev_and_only_its_weights_are_kept(tmp_path):
    fates = [(0.52, "one class"), (0.7, "no"), (0.9, "no"), (0.95, "chance"), (0.8, "no")]
    store, told = collapsing(tmp_path / "study", fates), []
    comparison = compare(store)
    assert "2 of 5 runs of baseline collapsed" in comparison.answer
    assert "collapsed to one class or to chance" in " ".join(comparison.conditions[0].cautions)
    [kept] = (tmp_path / "study/models").glob("*.safetensors")
    [folder] = export(tmp_path / "study", tmp_path / "out", None, None, told.append)
    assert "--seed 1000002" in (folder / "config.yaml").read_text() and not told
    assert f"\nformat: {FORMAT}\n" in (folder / "config.yaml").read_text()
    torch.testing.assert_close(
        load_file(folder / "model/model.safetensors"), load_file(kept), rtol=0, atol=0
    )


def test_a_model_that_predicts_one_class_is_exported_only_if_its_seed_is_named(tmp_path, capsys):
    train = small_job()["train"] | {"lr": 0.5}
    trained(study := tmp_path / "study", small_job(arms={"a": {}}, seeds=0, train=train), None)
    assert "2 of 2 runs of a collapsed" in call(capsys, "results", study).out
    with pytest.raises(StudyError, match="nothing was exported"):
        call(capsys, "export", study, "--to", tmp_path / "out")
    assert "add --seed 100000" in capsys.readouterr().err and not list(tmp_path.glob("out/*"))
    with pytest.raises(InputError, match="--seed 5: no such seed"):
        call(capsys, "export", study, "--to", tmp_path / "out", "--seed", 5)
    call(capsys, "export", study, "--to", tmp_path / "out", "--seed", 1_000_001)
    assert "It collapsed to one class on dev" in (tmp_path / "out/a/model/README.md").read_text()
    assert "collapsed to one class" in call(capsys, "train", tmp_path / "out/a/config.yaml").err
