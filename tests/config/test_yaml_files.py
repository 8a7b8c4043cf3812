import json
import random

import pytest
import yaml

from despur.config.yaml_files import dump_yaml, parse_yaml, read_yaml
from despur.errors import InputError

PIECES = [
    *" \n\t\xa0\x85\u2028\ufeff:#-'\"\\*&!~[{,é🙂",
    *["<<", "no", "tRue", "NULL", "1e3", "1_000", "08", "1", ".", "2024-01-01", "a", "---"],
]


def random_value(generator, depth=0):
    def text():
        return "".join(generator.choices(PIECES, k=generator.choice([0, 1, 1, 2, 5, 90])))

    kind = generator.randrange(5 if depth < 3 else 3)
    if kind < 2:
        return text()
    if kind == 2:
        number = generator.uniform(-1, 1) * 10.0 ** generator.randint(-30, 30)
        return generator.choice([None, True, False, generator.randint(-99, 10**12), number, 1e-5])
    items = [random_value(generator, depth + 1) for _ in range(generator.randrange(4))]
    return items if kind == 3 else {text(): item for item in items}


def test_what_is_dumped_is_read_back_by_us_and_by_pyyaml():
    generator = random.Random(0)
    for _ in range(500):
        data = {"key": random_value(generator)}
        text = dump_yaml(data)
        assert repr(parse_yaml(text, "a").data) == repr(data), text
        assert yaml.safe_load(text) == data, text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-4", 1e-4),
        ("2E5", 2e5),
        ("10_000", 10_000),
        ("010", 10),
        ("no", "no"),
        ("True", True),
        ("'5'", "5"),
        ("12:30", "12:30"),
        ("2024_01", "2024_01"),
        ("{baseline:}", {"baseline": None}),
        ("{method:{alignment:{}}}", {"method": {"alignment": {}}}),
        ("2024-01-01", "2024-01-01"),
        (json.dumps("🙂"), "🙂"),
    ],
)
def test_scalars_mean_what_people_mean(text, value):
    assert repr(parse_yaml(f"a: {text}", "f").data["a"]) == repr(value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_file_from_windows_or_a_web_page(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes(
        "# A job of the café\r\na:\t\r\n\xa0\xa0b:\xa0café \t\r\n".encode(encoding)
    )
    assert read_yaml(tmp_path / "a.yaml").data == {"a": {"b": "café"}}


def test_a_merge_yields_to_own_keys_and_to_earlier_bases():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}"
    assert parse_yaml(text, "f").data["c"] == {"x": 3, "y": 1, "z": 2}


def test_an_error_is_placed_at_the_nearest_key_that_was_written():
    document = parse_yaml("a: 1\nb:\n  c: [1,\n   2]\n", "f")
    assert str(document.error(("b", "c", 1), "bad")) == "f, line 4: b.c.1: bad"
    assert str(document.error(("b", "d"), "missing")) == "f, line 2: b.d: missing"


LAUGHS = "a0: &a0 []\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(25))
REFUSED = [
    ("a: 1\na: 2", "line 2: 'a' is given twice"),
    ("a:\n\tb: 1", "line 2: a tab"),
    ("a: {lr:1e-4}", "needs a space after its colon"),
    ("a: 1\n  b: 2", "line 2: a colon out of place"),
    ("a: {b: 1\nc: 2", "flow mapping from line 1"),
    ("```yaml\na: 1\n```", "Markdown"),
    ("a: 1\n---\nb: 2", "another document"),
    ("a: !!python/object/apply:os.getcwd []", "YAML tags"),
    ("a: {<<: 1}", "only a mapping can be merged"),
    ("[a]: 1", "a key must be a word"),
    ('a: "\\UFFFFFFFF"', "not YAML"),
    ('a: "\\ud83d"', "not valid Unicode"),
    ('a: "\\0"', "NUL"),
    ("a: &a [*a]", "nested more than 30 deep"),
    ("- " * 5000, "more than 30 deep"),
    (LAUGHS, "more than 100,000 values"),
    (f"a: &a {'x' * 2000}\nb: [{'*a,' * 600}]", "characters, with aliases"),
    ("#" * 1_000_001, "longer than 1,000,000 characters"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refusals(text, message):
    with pytest.raises(InputError, match=r"^job\.yaml") as refusal:
        parse_yaml(text, "job.yaml")
    assert message in str(refusal.value)
