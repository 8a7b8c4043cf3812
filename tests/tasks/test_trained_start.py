import pytest

from despur.commands.train import train
from despur.config.job_file import read_job
from despur.runner.inputs import InputLoader
from despur.runner.preflight import check
from despur.tasks.public.nli import LABELS
from support.corpora import write
from support.families import save_model
from support.studies import write_job

FILES = {"train": ("w1", 600), "dev_mismatched": ("w2", 60), "dev_matched": ("w3", 60)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each premise opens with a word that names its file."""
    folder = tmp_path_factory.mktemp("mnli")
    for name, (mark, size) in FILES.items():
        rows = [
            {
                "gold_label": LABELS[i % 3],
                "sentence1": f"{mark} w{i % 40} w{i // 40}",
                "sentence2": "w5 w6 " * 30 + ("never" if i % 4 == 0 else ""),
                "pairID": str(i),
            }
            for i in range(size)
        ]
        write(folder / f"mnli/{name}.jsonl", rows)
    hans = [
        row | {"gold_label": label, "heuristic": "h", "subcase": "s"}
        for row, label in zip(rows, ["entailment", "non-entailment"] * 5, strict=False)
    ]
    write(folder / "hans/heuristics_evaluation_set.jsonl", hans)
    save_model(folder / "trained", "bert", LABELS)
    save_model(folder / "unnamed", "bert", ["LABEL_0", "LABEL_1", "LABEL_2"])
    save_model(folder / "encoder", "bert")
    return folder


def keys(task, model):
    return {"task": task, "model": {"name": f"./{model}"}, "train": {"steps": 1, "threads": 1}}


@pytest.mark.parametrize(
    ("task", "model", "dev", "test"),
    [
        ({"name": "mnli", "hard": False}, "encoder", "w1", "w3"),
        ({"name": "mnli", "hard": False}, "trained", "w2", "w3"),
        ({"name": "mnli", "hard": False}, "unnamed", "w2", "w3"),
        ({"name": "mnli", "hard": False, "dev": "train"}, "trained", "w1", "w3"),
        ({"name": "mnli_negation"}, "trained", "w2", "w3"),
        ({"name": "mnli_groups"}, "encoder", "w1", "w1"),
        ({"name": "mnli_groups"}, "trained", "w2", "w3"),
    ],
)
def test_a_trained_model_is_chosen_outside_the_training_file(folder, task, model, dev, test):
    job = read_job(write_job(folder, keys(task, model) | {"arms": {"baseline": {}}}))
    loader = InputLoader(folder, job.source)
    splits = loader.data(check(job, loader).conditions[0].task).splits
    marks = {name: {text[:2] for text in split.texts[0]} for name, split in splits.items()}
    assert (marks["train"], marks["dev"], marks["test"]) == ({"w1"}, {dev}, {test})
    assert dev == "w1" or all(dev not in marks[name] for name in splits if name != "dev")


def test_so_is_one_run(folder):
    told, config = [], write_job(folder, keys({"name": "mnli", "hard": False}, "trained"))
    assert "mismatched" not in train(config, 0, None, folder, told.append).splits
    assert any("`dev` is MNLI's mismatched set" in line for line in told)
