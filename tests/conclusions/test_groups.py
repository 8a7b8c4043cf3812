import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from despur.conclusions.answer import answer
from despur.conclusions.comparison import compare
from despur.conclusions.findings import Findings, Question, Remarks
from despur.conclusions.fixed_models import FixedModel, judge_fixed
from despur.conclusions.forecast import too_few_rows
from despur.conclusions.notes import fitted_on_dev
from despur.metrics.attribute import Attribute
from despur.metrics.classification import Labels
from despur.metrics.groups import Groups
from despur.storage.store import Store
from despur.tasks.base import Split

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_the_answer_names_a_group_that_the_repair_harmed():
    """Of two attributes, mending one makes the other worse."""
    row = np.arange(4000)
    labels, age, town, lot = row % 2, row // 2 % 2, row // 4 % 2, row // 8 % 10
    attributes = [Attribute("age", ("old", "young"), age), Attribute("town", ("a", "b"), town)]
    groups = Groups.of(attributes, labels, ("ham", "spam"))
    wrong = {
        "before": (age == 0) & (labels == 0) & (lot < 7),
        "after": (town == 1) & (labels == 1) & (lot < 2),
    }
    split = Split("test", ([""] * 4000,), Labels(labels, groups=groups))
    logits = {name: np.eye(2)[labels ^ rows] for name, rows in wrong.items()}
    rows = judge_fixed({name: FixedModel(name, split, one, one) for name, one in logits.items()})
    split_name = rows[0].split
    question = Question("before", f"{split_name}/worst_group_accuracy", f"{split_name}/accuracy")
    said = answer([Findings("", rows, groups=[*groups])], question, Remarks()).text
    assert "before gets 30% right in its worst group, the 'ham' rows whose age is 'old'" in said
    assert "Accuracy on the 'spam' rows whose town is 'b' falls from 100% to 80%" in said


def test_a_study_says_that_its_intervals_leave_out_the_dev_rows_of_a_refit():
    store = Store.open(FIXTURES / "0.2.0/studies/refitted")
    [condition] = compare(store).conditions
    assert any("Other dev rows may move the scores" in note for note in condition.cautions)
    assert fitted_on_dev(store.manifest, store.manifest.conditions[0]).keys() >= {"dfr"}


def test_groups_of_one_row_leave_no_gain_that_could_be_proved():
    comparison = compare(Store.open(FIXTURES / "0.2.0/studies/ragged"))
    assert comparison.answer.endswith("there are too few seeds or rows to prove any gain.")
    assert any("counts has 1 row: " in note for note in comparison.conditions[0].cautions)


def test_groups_that_are_too_small_or_missing_are_named_before_training():
    manifest = Store.open(FIXTURES / "0.2.0/studies/refitted").manifest
    groups = manifest.conditions[0].splits["test"].groups
    [note] = too_few_rows(manifest.job, {"test": groups})
    assert re.match(r"test has only 18 .* 10 points in the worst group takes about \d+ rows", note)
    assert not too_few_rows(manifest.job, {"test": [replace(g, rows=500) for g in groups]})
    missing = replace(groups[0], rows=0, counts=False, is_missing=True)
    [note] = too_few_rows(manifest.job, {"test": [missing, *groups[1:]]})
    assert note.startswith("This study can give no answer, since test has no ")
