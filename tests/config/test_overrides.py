import pytest

from despur.config.job_file import read_job
from despur.config.space import Choices, Range
from despur.errors import InputError

JOB = """
task: {name: planted}
conditions: {task.shortcut_rate: [0.6, 0.9]}
model: {name: a/b}
train: {steps: 10}
space:
  train.lr: {low: 1e-5, high: 1e-4}
arms:
  baseline: {}
  aligned: &aligned
    method: {alignment: {beta: 1}}
    space: alignment
  v1.5: *aligned
"""


@pytest.fixture
def job(tmp_path):
    (tmp_path / "job.yaml").write_text(JOB)
    return lambda *assignments: read_job(tmp_path / "job.yaml", assignments)


def test_values_are_yaml_and_the_last_wins(job):
    found = job(
        "seeds=2", "seeds = 3", "train.head_lr=1e-3", "search={sampler: random}", "name=a=b"
    )
    assert (found.seeds, found.train.head_lr, found.train.steps) == (3, 1e-3, 10)
    assert (found.search.sampler, found.name) == ("random", "a=b")


def test_keys_of_spaces_and_conditions_keep_their_dots(job):
    found = job(
        "space.train.lr.high=1e-3", "space.train.clip=[0, 1]", "conditions.task.shortcut_rate=1"
    )
    assert found.arms[0].space == {"train.lr": Range(1e-5, 1e-3), "train.clip": Choices((0, 1))}
    assert [condition.name for condition in found.conditions] == ["shortcut_rate=1"]


def test_a_named_space_keeps_its_other_keys(job):
    key = "method.alignment.beta"
    changed = job(f"arms.aligned.space.{key}=5").arms[1].space
    assert changed == job().arms[1].space | {key: Choices((5,))}


def test_an_arm_changes_without_its_alias(job):
    _, aligned, dotted = job("arms.v1.5.method.alignment.distance=wasserstein").arms
    assert aligned.method["alignment"].distance == "js"
    assert (dotted.name, dotted.method["alignment"].distance) == ("v1.5", "wasserstein")


def test_null_removes_a_key(job):
    found = job("train.steps=null", "train.epochs=2", "arms.aligned=null", "space.train.lr=null")
    assert (found.train.steps, found.train.epochs) == (None, 2)
    assert [arm.name for arm in found.arms] == ["baseline", "v1.5"]
    assert found.arms[0].space == {}
    assert job("arms.v1.5.space=null", "arms.v1.5.method.alignment=null").arms[2].method == {}


def test_an_arm_is_added_whole_and_last(job):
    arm = job("arms.pure={method: {purification: {}}}").arms[-1]
    assert (arm.name, list(arm.method)) == ("pure", ["purification"])


def test_a_varied_setting_may_be_given_its_first_value(job):
    found = job("train.lr=5e-5")
    assert found.defaults(found.arms[0]) == {"train.lr": 5e-5}


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("seeds", "expected KEY=VALUE"),
        ("train.steps=", "expected KEY=VALUE"),
        ("train..lr=1", "expected KEY=VALUE"),
        ("name=#1", "put it in quotation marks"),
        ("seeds=[1", "expected ',' or ']'"),
        ("trian.lr=1", "did you mean 'train'?"),
        ("train.setps=1", "did you mean 'steps'?"),
        ("train.steps=many", "should be a whole number"),
        ("train.steps.x=1", "train.steps holds no keys"),
        ("train.lr=1e-2", "set space.train.lr instead"),
        ("task.shortcut_rate=0.7", "set conditions.task.shortcut_rate instead"),
        ("arms.aligned.method.alignment.beta=99", "set arms.aligned.space.method.alignment.beta"),
        ("arms.alinged.method.alignment.beta=2", "no arm 'alinged'; did you mean 'aligned'?"),
        ("arms.alinged=null", "no arm 'alinged'"),
        ("arms.baseline.method.alignment=null", "no term 'alignment' to remove"),
        ("arms.aligned.space.train.clip=[-1]", "greater than or equal to 0"),
    ],
)
def test_a_refusal_quotes_the_assignment(job, assignment, message):
    with pytest.raises(InputError) as refusal:
        job(assignment)
    assert str(refusal.value).startswith(f"--set {assignment}")
    assert message in str(refusal.value)
