"""A study that a release stored opens, whole, in every later one. The fixture is never edited."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from despur.conclusions.comparison import compare
from despur.conclusions.status import current_status
from despur.reports.exports.runs_table import runs_table
from despur.reports.tables.comparison_table import to_json
from despur.storage.reopening import read_config
from despur.storage.store import Store
from support.simulated import loader, simulate
from support.studies import holds, truth

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(FIXTURES / "format-1", tmp_path / "study")


def test_its_results_and_its_table_are_what_they_were(study):
    store = Store.open(study)
    stored = json.loads((FIXTURES / "format-1-results.json").read_text())
    assert holds(json.loads(to_json(compare(store, detail=True))), stored)
    table = pq.read_table(study / "results.parquet")
    assert runs_table(store).select(table.column_names) == table
    assert current_status(store).complete
    records, _ = truth(study)
    assert len(records) == 12
    assert all(curves["loss/task"] for _, _, curves in records.values())


def test_its_job_resumes_without_training_and_can_be_extended(study):
    job = json.loads((study / "study.json").read_text())["job"]
    assert simulate(study, job)[1] == []
    _, trained = simulate(study, job | {"confirm_seeds": 3})
    assert [order.key.seed for order in trained] == [1_000_002] * 2


def test_its_exported_config_is_still_the_winners():
    config, _ = read_config(FIXTURES / "format-1-config.yaml")
    assert loader().config_id(config) == "10f1270aca2caaf6"
