from despur.config.job_file import parse_job
from despur.config.yaml_files import Document
from despur.runner.inputs import InputLoader
from despur.runner.preflight import notes
from support.documents import write_data
from support.encoder import TINY


def test_a_small_selection_split_gets_a_margin_only_for_a_share_of_its_rows(tmp_path):
    task = {"name": "coref", "corpus": "mine", "templates": 0}
    keys = {"task": task, "model": {"name": TINY}, "arms": {"plain": {}}}
    loader = InputLoader(write_data(tmp_path), Document("job", keys))

    def note(select):
        job = parse_job(Document("job", keys | {"select": select}), tmp_path, "job")
        return notes(job, job.conditions[0], loader)[-1]

    assert note("dev/f1") == "Winners are chosen on dev, which has only 4 rows."
    assert note("winobias2_dev/accuracy").endswith(
        "14 rows measure accuracy only to about ±26 points."
    )
