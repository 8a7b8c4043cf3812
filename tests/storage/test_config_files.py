"""A config file means what it meant to the release that exported it."""

import json
from pathlib import Path

import pytest

from despur.config.yaml_files import read_yaml
from despur.errors import InputError
from despur.storage.migrations import FORMAT
from despur.storage.reopening import read_config

FIXTURES = Path(__file__).parents[1] / "fixtures"


def exported(release):
    return read_yaml(FIXTURES / release / "exported/baseline/config.yaml").data


def read(folder, keys):
    (folder / "config.yaml").write_text(json.dumps(keys, indent=1))
    return read_config(folder / "config.yaml")[0]


def test_only_an_export_of_0_1_2_has_dropout_in_its_frozen_layers(tmp_path):
    keys = exported("0.1.2")
    keys["train"]["top_layers"] = 1
    assert read(tmp_path, keys).train.frozen_dropout
    assert not read(tmp_path, keys | {"format": FORMAT}).train.frozen_dropout
    assert not read(tmp_path, keys | {"train": {"top_layers": 1}}).train.frozen_dropout
    assert not read(tmp_path, exported("0.2.0")).train.frozen_dropout


@pytest.mark.parametrize(
    ("number", "cause"),
    [(FORMAT + 1, "upgrade despur"), (0, f"expected {FORMAT}"), ("new", f"expected {FORMAT}")],
)
def test_an_unknown_format_is_refused_before_its_keys_are_read(tmp_path, number, cause):
    with pytest.raises(InputError, match=rf"config\.yaml, line 2: format: .*{cause}"):
        read(tmp_path, {"format": number, "unheard_of": 1} | exported("0.2.0"))


@pytest.mark.parametrize(
    ("common", "rare", "positive"), [("Yes", "maybe", "Yes"), ("bad", "good", "good")]
)
def test_an_export_of_0_2_0_takes_a_yes_or_else_the_rarer_class(tmp_path, common, rare, positive):
    rows = [f"row {number},{common if number % 4 else rare}\n" for number in range(80)]
    (tmp_path / "a.csv").write_text("".join(["text,label\n", *rows]))
    splits = {"train": {"role": "train", "path": "a.csv"}, "dev": {"role": "dev", "share": 0.2}}
    task = {"name": "files", "text": "text", "label": "label", "shortcut": None, "cluster": None}
    keys = exported("0.2.0") | {"task": task | {"splits": splits}}
    data = read(tmp_path, keys).task.load(None)
    assert data.labels[data.positive] == positive
