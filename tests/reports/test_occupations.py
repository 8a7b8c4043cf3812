"""A coreference study from its job to its figure, trained in this process."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from despur.commands.analyse import analyse_occupations
from despur.data.yaml_files import Document
from despur.errors import InputError
from despur.reports.analyses import write_analysis
from despur.study import opening
from despur.study.attempt import Attempt
from despur.study.check import check
from despur.study.folder import Folder
from despur.study.job_file import parse_job
from despur.study.materials import Materials
from despur.study.schedule import Schedule
from support.documents import write_data
from support.encoder import TINY
from support.runs import CPU

# Pruning keeps every span, so that an untrained model scores every link.
HEAD = {"max_width": 3, "spans_per_word": 3, "hidden": 8}
JOB = {
    "task": {"name": "coref", "corpus": "mine", "templates": 1, "head": HEAD},
    "model": {"name": TINY},
    "train": {"steps": 1, "batch_size": 2, "warmup": 0, "top_layers": 0},
    "arms": {"plain": {}},
    "seeds": 1,
    "confirm_seeds": 2,
}


def test_the_figure_shows_the_confirm_runs_bias_in_order_of_the_share_of_women(tmp_path):
    source, folder = Document("job", JOB), Folder(tmp_path / "study")
    materials = Materials(write_data(tmp_path / "data"), source)
    job = check(parse_job(source, tmp_path, "job"), materials)
    records = []
    with folder.driving():
        store = opening.open_store(folder, opening.describe_study(job, materials, None), materials)
        with pytest.raises(InputError, match="no winner has a finished run"):
            analyse_occupations(store)
        schedule = Schedule(job, materials, store)
        while schedule.has_work() and (order := schedule.take()):
            inputs = materials.inputs(order.config)
            records.append(Attempt(order, inputs.corpus, inputs.pretrained, CPU).advance(60).record)
            store.add_record(records[-1])
            schedule.finish(order.key)

    table, svg, *_ = write_analysis(store, analyse_occupations(store))
    rows = pq.read_table(table).to_pydict()
    assert rows["percent_women"] == sorted(rows["percent_women"])
    confirmed = [record.splits["occupations"].metrics for record in records[1:]]
    means = [np.mean([run[f"bias_of/{name}"] for run in confirmed]) for name in rows["occupation"]]
    assert rows["bias"] == pytest.approx(means)
    assert len(set(means)) == 40
    assert "construction worker" in svg.read_text(encoding="utf-8")
