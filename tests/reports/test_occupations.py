"""A coreference study from its job to its figure, trained in this process."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from despur.commands.analyse import analyse_occupations
from despur.errors import InputError
from despur.reports.analyses.stored import write_analysis
from support.documents import write_data
from support.encoder import TINY
from support.trained import trained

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
    study, data = tmp_path / "study", write_data(tmp_path / "data")
    with pytest.raises(InputError, match="no winner has a finished run"):
        analyse_occupations(trained(study, JOB, data, most=0))
    store = trained(study, JOB, data)

    table, svg, *_ = write_analysis(store, analyse_occupations(store))
    rows = pq.read_table(table).to_pydict()
    assert rows["percent_women"] == sorted(rows["percent_women"])
    records = [
        store.record(key) for key in store.recorded() if key.seed not in store.manifest.seeds
    ]
    confirmed = [record.splits["occupations"].metrics for record in records]
    means = [np.mean([run[f"bias_of/{name}"] for run in confirmed]) for name in rows["occupation"]]
    assert rows["bias"] == pytest.approx(means)
    assert len(set(means)) == 40
    assert "construction worker" in svg.read_text(encoding="utf-8")
