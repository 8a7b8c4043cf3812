import pytest

from despur.models.label_types import typed_labels

UNNAMED = ["LABEL_0", "LABEL_1"]


@pytest.mark.parametrize(
    ("labels", "columns", "expected"),
    [
        (["1", "0"], {"text": ["a"]}, [1, 0]),
        (["-1", "1"], {"toxic": [1, -1]}, [-1, 1]),
        (["0", "1"], {"flag": ["0", "1"], "label": [0.0, None]}, [0, 1]),
        (["0", "1"], {"toxic": ["0", "1"]}, ["0", "1"]),
        (["False", "True"], {"label": [True]}, [False, True]),
        (["01", "02"], {}, ["01", "02"]),
        (UNNAMED, {"Label": [0, 1]}, [0, 1]),
        (UNNAMED, {"id": [0, 1]}, UNNAMED),
        (["ham", "spam"], {"label": [0, 1]}, ["ham", "spam"]),
    ],
)
def test_labels_get_the_datas_type(labels, columns, expected):
    assert repr(typed_labels(labels, columns)) == repr(expected)
