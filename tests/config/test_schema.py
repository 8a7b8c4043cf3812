import jsonschema
import pytest

from despur import catalogue
from despur.config.schema import job_schema
from despur.config.yaml_files import read_yaml
from support.studies import small_job


@pytest.fixture(scope="module")
def validator():
    schema = job_schema()
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_every_shipped_job_and_method_fits_it(validator):
    for path in catalogue.shipped("jobs").values():
        validator.validate(read_yaml(path).data)
    methods = {name: read_yaml(path).data for name, path in catalogue.shipped("methods").items()}
    validator.validate(small_job(arms=methods | {"plain": None}))


@pytest.mark.parametrize(
    "changes",
    [
        {"seed": 5},
        {"task": {"name": "planted", "leak_rate": 0.5}},
        {"task": {"name": "files", "text": "a"}},
        {"train": {"lr": -1}},
        {"search": {"sampler": "best"}},
        {"arms": {"a": {"method": "deprot"}}},
        {"arms": {"a": {"method": ["js", {"alignment": {"betta": 1}}]}}},
        {"space": {"train.threads": [1, 2]}},
        {"space": {"train.lr": {"low": 1}}},
    ],
    ids=str,
)
def test_a_mistake_doesnt(validator, changes):
    assert validator.is_valid(small_job())
    assert not validator.is_valid(small_job(**changes))


def test_a_setting_comes_with_its_meaning_and_default(validator):
    terms = validator.schema["definitions"]["method"]["anyOf"][0]["properties"]
    beta = terms["alignment"]["properties"]["beta"]
    assert (beta["default"], beta["minimum"]) == (5, 0)
    assert "distance" in beta["description"]
