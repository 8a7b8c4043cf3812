import random

import numpy as np
import pytest

from despur.metrics.attribute import Attribute
from despur.text.carving import group_split
from despur.text.copies import families, plain_rows


def test_a_chain_of_equal_keys_is_one_family():
    found = families(np.array([0, 0, 1, 2, 3]), np.array([5, 6, 6, 7, 5]))
    assert len({*found[[0, 1, 2, 4]]}) == 1 and found[3] != found[0]


@pytest.mark.parametrize("seed", range(10))
def test_no_duplicate_or_cluster_is_parted_and_order_makes_no_difference(seed):
    generator = random.Random(seed)
    rows = [
        (generator.choice(["Row %d", "row  %d"]) % generator.randrange(3000), label, cluster)
        for label in generator.choices(range(3), [8, 2, 0.05], k=600)
        for cluster in [generator.choice([-1, *generator.choices(range(900), k=9)])]
    ]

    def split(rows):
        texts, labels, clusters = zip(*rows, strict=True)
        plain = plain_rows([texts])
        parts = group_split([texts], plain, np.array(labels), np.array(clusters), [0.2, 0.1])
        return parts.tolist()

    parts = split(rows)
    for key in (lambda row: row[0].lower().split()[1], lambda row: row[2]):
        homes = {}
        assert all(homes.setdefault(key(r), p) == p for r, p in zip(rows, parts, strict=True))
    assert np.bincount(parts) / 600 == pytest.approx([0.7, 0.2, 0.1], abs=0.02)
    assert {r[1] for r, p in zip(rows, parts, strict=True) if p == 0} == {r[1] for r in rows}
    assert split(rows[::-1]) == parts[::-1]


def test_each_part_gets_each_label_in_proportion():
    labels = np.repeat([0, 1, 2], [900, 99, 1])
    texts = [[f"row {i}" for i in range(1000)]]
    parts = group_split(texts, plain_rows(texts), labels, None, [0.2, 0.1])
    counts = np.array([np.bincount(labels[parts == part], minlength=3) for part in range(3)])
    assert np.abs(counts - [[630, 69, 1], [180, 20, 0], [90, 10, 0]]).max() <= 1


@pytest.mark.parametrize("hard", [2, 3, 8, 15, 24])
def test_every_part_gets_some_of_every_group_if_there_is_enough(hard):
    labels = np.arange(2000) % 2
    values = np.where(np.arange(2000) < 2 * hard, 1 - labels, labels)
    texts = [[f"row {number}" for number in range(2000)]]
    parts = group_split(
        texts, plain_rows(texts), labels, None, [0.1, 0.1], [Attribute("a", ("x", "y"), values)]
    )
    for label in (0, 1):
        train, dev, test = np.bincount(parts[(labels == label) & (values != label)], minlength=3)
        assert min(train, test) >= max(1, min(5, hard // 3))
        assert dev >= min(5, hard // 3)
