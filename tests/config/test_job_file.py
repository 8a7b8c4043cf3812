import re
from dataclasses import MISSING, fields
from itertools import cycle
from pathlib import Path

import pytest

from despur import catalogue
from despur.config import space as spaces
from despur.config.job import Resources
from despur.config.job_file import JobKeys, find_job, read_job
from despur.config.search_settings import SearchSettings
from despur.config.space import Choices, Range
from despur.config.yaml_files import dump_yaml, parse_yaml
from despur.errors import InputError
from despur.models.pretrained import ModelSettings
from despur.storage.reopening import read_config
from despur.training.config import TrainSettings

DOCS = Path(__file__).parents[2] / "docs"
GROUPED = ("stormfront", "edos", "cebab", "civilcomments", "mnli_groups")
FOR_GROUPS = (
    *("threshold", "balanced_classes", "balanced_groups", "logit_adjustment", "group_dro"),
    *("dfr", "jtt", "afr", "xrm"),
)
ALL_TERMS = "{decorrelation: {}, purification: {}, alignment: {}}"


@pytest.fixture
def job(tmp_path):
    """Reads a job whose keys are given as YAML. `task`, `model` and `arms` are lines 1 to 3."""

    def read(**keys):
        keys = {"task": "{name: planted}", "model": "{name: a/b}", "arms": "{plain: {}}"} | keys
        (tmp_path / "job.yaml").write_text("".join(f"{k}: {v}\n" for k, v in keys.items()))
        return read_job(tmp_path / "job.yaml")

    return read


def test_only_task_model_and_arms_are_required(job):
    found = job()
    assert (found.name, found.seeds, found.confirm_seeds, found.select) == ("job", 5, 5, None)
    assert found.budget(found.arms[0]).configs == 1


@pytest.mark.parametrize("name", catalogue.shipped("jobs"))
def test_every_shipped_job_is_read_and_survives_being_written_out(tmp_path, name):
    found = read_job(find_job(name))
    (tmp_path / "job.yaml").write_text(dump_yaml(found.document()))
    assert read_job(tmp_path / "job.yaml") == found

    config = found.config(found.conditions[-1], found.arms[-1], {})
    (tmp_path / "config.yaml").write_text(dump_yaml(config.document()))
    assert read_config(tmp_path / "config.yaml")[0] == config


@pytest.mark.parametrize("name", catalogue.shipped("search_spaces"))
def test_every_shipped_space_is_read(job, name):
    assert job(arms=f"{{a: {{method: {ALL_TERMS}, space: {name}}}}}").arms[0].space


def test_a_shipped_range_grows_to_hold_an_arms_start(job):
    (arm,) = job(arms="{a: {method: wasserstein, start: [{method.alignment.beta: 8}]}}").arms
    assert arm.space["method.alignment.beta"].edges() == (0.05, 8)


def test_a_dimension_takes_its_settings_type(job):
    space = (
        job(
            train="{steps: 1e3}",
            space="{train.lr: [1, 1e-4], train.batch_size: {low: 8, high: 32, step: 8}, "
            "train.top_layers: [null, 2.0], train.decay: cosine, "
            "train.warmup: {low: 0.1, high: 0.3, step: 0.1}}",
        )
        .arms[0]
        .space
    )
    assert {key: repr(list(dimension.points())) for key, dimension in space.items()} == {
        "train.lr": "[1.0, 0.0001]",
        "train.batch_size": "[8, 16, 24, 32]",
        "train.top_layers": "[None, 2]",
        "train.decay": "['cosine']",
        "train.warmup": "[0.1, 0.2, 0.3]",
    }


def test_the_jobs_space_serves_the_arms_it_fits_and_yields_to_their_own(job, tmp_path):
    (tmp_path / "mine.yaml").write_text("train.lr: [3e-5]\ntrain.clip: [0, 1]")
    plain, aligned = job(
        space="{train.lr: {low: 1e-5, high: 1e-4, log: true}, method.alignment.beta: [1, 2]}",
        arms="{plain: , aligned: {method: {alignment: }, space: [mine.yaml, {train.clip: 2}]}}",
    ).arms
    assert plain.space == {"train.lr": Range(1e-5, 1e-4, log=True)}
    assert aligned.space == {
        "method.alignment.beta": Choices((1, 2)),
        "train.clip": Choices((2,)),
        "train.lr": Choices((3e-5,)),
    }


def test_a_grid_opens_with_the_defaults_and_holds_each_point_once(job):
    found = job(space="{train.batch_size: [8, 32], train.clip: [0, 1, 2]}")
    [arm] = found.arms
    points = [tuple(point.values()) for point in spaces.grid(arm.space, found.defaults(arm))]
    assert points[0] == (32, 1)
    assert sorted(points) == [(size, clip) for size in (8, 32) for clip in (0, 1, 2)]


def test_a_conditional_space_survives_being_written_out_and_follows_each_arm(job, tmp_path):
    when = "when: {method.alignment.distance: js, train.decay: [none, cosine]}"
    found = job(
        space=f"{{train.decay: [linear, none], method.alignment.beta: {{values: [1, 2], {when}}}}}",
        arms="{js: {method: {alignment: {distance: js}}}, "
        "other: {method: {alignment: {distance: wasserstein}}}}",
    )
    assert [spaces.size(arm.space) for arm in found.arms] == [3, 2]
    (tmp_path / "job.yaml").write_text(dump_yaml(found.document()))
    assert read_job(tmp_path / "job.yaml") == found


def test_conditions_are_every_combination(job):
    conditions = job(conditions="{task.shortcut_rate: [0.5, 1], task.seed: [0, 7]}").conditions
    assert [(c.task.shortcut_rate, c.task.seed) for c in conditions] == [
        (0.5, 0),
        (0.5, 7),
        (1, 0),
        (1, 7),
    ]
    assert conditions[-1].name == "shortcut_rate=1,seed=7"


def test_a_models_folder_is_relative_to_the_job_file(job, tmp_path):
    (tmp_path / "encoder").mkdir()
    found = job(model="{name: ./absent}", space="{model.name: [encoder, a/b]}")
    assert found.model.name == str(tmp_path / "absent")
    assert found.arms[0].space["model.name"].values == (str(tmp_path / "encoder"), "a/b")
    found = job(arms="{a: {space: {model.name: [encoder, a/b]}, start: [{model.name: encoder}]}}")
    assert found.arms[0].start == ({"model.name": str(tmp_path / "encoder")},)


FILES = "{name: files, text: %s, label: y, splits: {a: {role: train, path: a}, b: {%s, path: b}}}"
WHEN = "{train.lr: {low: 1, high: 2}, train.clip: {values: [0, 1], when: {%s}}}"
REFUSED = [
    ("seed", "1", "line 4: seed: unknown key; did you mean 'seeds'?"),
    ("train.lr", "1", "keys are nested"),
    ("method", "{}", "under `arms.NAME.method`"),
    ("name", "2024", "should be text, not 2024; put it in quotation marks"),
    ("seeds", "true", "should be a whole number, not true"),
    ("seeds", "2.5", "should be a whole number, not 2.5"),
    ("seeds", "1,000", "without quotation marks, commas"),
    ("seeds", "-1", "should be greater than or equal to 0, not -1"),
    ("task", "{name: mlni}", "line 1: task.name: unknown task \"mlni\"; did you mean 'mnli'?"),
    ("task", "{name: base}", "unknown task"),
    ("task", "mnli", "expected a mapping such as {name: mnli}"),
    ("task", "{name: mnli, hard: no}", "task.hard: should be true or false"),
    ("task", FILES % ("x", "rol: dev"), "task.splits.b.rol: unknown key; did you mean 'role'?"),
    ("task", FILES % ("x", "role: train"), "one split with role train"),
    ("task", FILES % ("Y", "role: dev"), "is also a `text` column"),
    ("task", FILES % ("[a, b, c]", "role: dev"), "one column or two"),
    ("model", "{nmae: x}", "line 2: model.nmae: unknown key; did you mean 'name'?"),
    ("train", "{steps: 1, epochs: 1}", "train: give `steps` or `epochs`, not both"),
    ("train", "{lr: 1e999}", "train.lr: should be a finite number"),
    ("train", "[1]", "train: should be a mapping"),
    ("resources", "{gpus: many}", "should be a number or 'auto'"),
    ("resources", "{gpus: 2}", "one GPU"),
    ("arms", "{}", "at least one arm"),
    ("arms", "{a: , A: }", "but for its letter case"),
    ("arms", "{a: {method: {alignmnet: }}}", "unknown term; did you mean 'alignment'?"),
    ("arms", "{a: {space: depro}}", "arm 'a' has no term 'decorrelation'"),
    ("space", "depor", "did you mean 'depro'?"),
    ("space", "{method.alignment.beta: [1]}", "no arm's method has this term"),
    ("space", "{task.seed: [1, 2]}", "under `conditions`"),
    ("space", "{train: {lr: [1]}}", "whole names with dots"),
    ("space", "{train.rl: [1]}", "did you mean 'train.lr'?"),
    ("space", "{train.threads: [1, 2]}", "the same for a whole study"),
    ("space", "{train.lr: []}", "expected a list of values"),
    ("space", "{train.lr: [1, 1.0]}", "listed twice"),
    ("space", "{train.lr: [1, fast]}", 'should be a number, not "fast"'),
    ("space", "{train.lr: {min: 1, high: 2}}", "train.lr.min: unknown key"),
    ("space", "{train.lr: {low: 2, high: 1}}", "`low` (2) must be below `high` (1)"),
    ("space", "{train.clip: {low: 0, high: 1, log: true}}", "`low` must be above 0"),
    ("space", "{train.clip: {low: 0, high: 1, step: 0.3}}", "don't reach 1 exactly"),
    ("space", "{train.clip: {low: 0, high: 1, step: 1e-320}}", "at most 1,000,000,000 steps"),
    ("space", "{train.warmup: {low: 0, high: 2}}", "less than or equal to 1, not 2"),
    ("space", "{train.steps: {low: 1.5, high: 3}}", "must be of integers"),
    ("space", "{train.decay: {low: 0, high: 1}}", "a list of values, not a range"),
    ("space", "{train.steps: [1, null], train.epochs: [null, 1]}", "not both"),
    ("space", WHEN % "train.decy: none", "did you mean 'train.decay'?"),
    ("space", WHEN % "train.decay: cosin", "should be 'linear', 'cosine' or 'none'"),
    ("space", WHEN % "train.decay: cosine", "its `when` holds in no arm"),
    ("space", WHEN % "train.lr: 1", "and this is a range"),
    ("space", WHEN % "train.clip: 1", "has a `when` itself"),
    ("space", "{train.clip: {values: [1], low: 0}}", "train.clip.low: unknown key"),
    ("arms", "{a: {space: {train.clip: [1]}, start: [{train.clip: 2}]}}", "doesn't hold 2"),
    ("arms", "{a: {start: [{train.clip: 2}]}}", "space doesn't vary this"),
    ("search", "{runs: 4, min_seeds: 5}", "a winner needs 5 runs"),
    ("search", "{halving: true, racing: false}", "`halving` needs `racing`"),
    ("search", "{sampler: grid, hours: 1}", "a grid is trained whole"),
    ("conditions", "{train.lr: [1]}", "not a task setting"),
    ("conditions", "{task.shortcut_rate: [0.5, 90]}", "task.shortcut_rate: should be less than"),
    ("conditions", f"{{task.seed: {list(range(1001))}}}", "more than 1,000 conditions"),
]


@pytest.mark.parametrize(("key", "text", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_refusals(job, key, text, message):
    with pytest.raises(InputError, match=r"\.yaml, line \d+: ") as refusal:
        job(**{key: text})
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("search", "dimension", "message"),
    [
        ("{sampler: grid}", "{low: 0, high: 1}", "a grid needs a list of values, or a `step`"),
        ("{sampler: grid, configs: 2}", "[0, 1, 2]", "3 configs, more than `search.configs`"),
        ("{sampler: grid, runs: 14}", "[0, 1, 2]", "more than `search.runs` pays for"),
        ("{sampler: grid}", "{low: 0, high: 1, step: 1e-6}", "more than 100,000"),
    ],
)
def test_a_grid_must_fit(job, search, dimension, message):
    with pytest.raises(InputError, match=message):
        job(search=search, space=f"{{train.clip: {dimension}}}")


def test_a_space_may_not_vary_what_has_no_effect(job):
    with pytest.raises(InputError, match=r"no effect while train\.warmup_steps is set"):
        job(train="{warmup_steps: 5}", space="{train.warmup: [0, 0.1]}")


def test_an_empty_space_file_is_refused(job, tmp_path):
    (tmp_path / "mine.yaml").write_text("# to do\n")
    with pytest.raises(InputError, match=r"mine\.yaml: the file is empty"):
        job(space="mine.yaml")


def test_a_job_is_no_config():
    with pytest.raises(InputError, match="this is a job, for `despur run`"):
        read_config(find_job("quickstart"))


def table_of_settings(page, heading):
    section = (DOCS / page).read_text(encoding="utf-8").partition(f"\n## {heading}\n")[2]
    assert section, f"{page} needs the heading {heading}"
    return section.split("\n## ")[0].split("| Key | Default |")[1].split("\n\n")[0]


@pytest.mark.parametrize(
    ("page", "heading", "kind"),
    [
        ("jobs.md", "The job file", JobKeys),
        ("jobs.md", "`model`", ModelSettings),
        ("jobs.md", "`train`", TrainSettings),
        ("jobs.md", "`search`", SearchSettings),
        ("jobs.md", "`resources`", Resources),
        *[
            (
                "tasks.md",
                "Tasks with groups" if n in GROUPED and n != "mnli_groups" else f"`{n}`",
                catalogue.component("tasks", n),
            )
            for n in catalogue.components("tasks")
            if n not in ("files", "coref")
        ],
        *[
            ("methods.md", f"`{n}`", catalogue.component("terms", n).settings_type)
            for n in catalogue.components("terms")
            if n not in ("augmentation", *FOR_GROUPS)
        ],
    ],
)
def test_the_docs_list_every_setting_with_its_default(page, heading, kind):
    table = table_of_settings(page, heading)
    if page == "tasks.md":
        table = table_of_settings(page, "Keys of every task") + table
    if heading == "`mnli_groups`":
        table += table_of_settings(page, "Tasks with groups")
    documented = {
        key: MISSING if default == "required" else parse_yaml(default.strip("`"), page).data
        for key, default in re.findall(r"^\| `(\w+)` \| ([^|]*?) ?\|", table, re.MULTILINE)
    }
    own = [field for field in fields(kind) if (page, field.name) != ("tasks.md", "name")]
    assert documented == {field.name: field.default for field in own}


def test_the_docs_list_the_settings_of_the_methods_for_groups():
    rows = re.findall(r"^\| (`\w+\.\w+`.*?) \| (.*?) \|", (DOCS / "groups.md").read_text(), re.M)
    documented = {}
    for keys, defaults in ((re.findall("`(.*?)`", cell) for cell in row) for row in rows):
        documented |= zip(keys, cycle(parse_yaml(value, "groups.md").data for value in defaults))
    assert documented == {
        f"{name}.{field.name}": field.default
        for name in FOR_GROUPS
        for field in fields(catalogue.component("terms", name).settings_type)
    }


@pytest.mark.parametrize("page", ["jobs.md", "tasks.md", "tutorial.md"])
def test_the_examples_in_the_docs_are_read(tmp_path, page):
    examples = re.findall(
        r"```yaml\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL
    )
    assert examples
    for text in examples:
        (tmp_path / "example.yaml").write_text(text)
        (read_job if "\narms:" in text else read_config)(tmp_path / "example.yaml")
