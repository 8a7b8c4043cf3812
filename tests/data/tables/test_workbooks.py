"""A sheet gives the rows that a person sees in it, or a message that says why it can't."""

import datetime
import io
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font

from despur.data.tables.reading import TableFile
from despur.errors import InputError

CLEAN = [["text", "label"], ["good day", "yes"], ["NA", "no"]]
ROWS = [("good day", "yes"), ("NA", "no")]


def save(folder, sheets, change=lambda book: None, rewrite=None):
    """`rewrite` maps bytes of the first sheet's XML to others, as other programs write them."""
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in (sheets if isinstance(sheets, dict) else {"Data": sheets}).items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(folder / "a.xlsx", "w", 8) as new:
        for name in old.namelist():
            content = old.read(name)
            for before, after in (rewrite or {}).items() if name.endswith("sheet1.xml") else ():
                assert before in content, content
                content = content.replace(before, after)
            new.writestr(name, content)
    return folder / "a.xlsx"


def rows_of(path, sheet=None):
    return list(zip(*TableFile(path, sheet).read(["text", "label"]).columns.values(), strict=True))


@pytest.mark.parametrize(
    "sheets",
    [
        CLEAN,
        [
            ["Export, May"],
            [],
            [None, " Label ", "TEXT"],
            [1, "yes", " good day"],
            [],
            [2, "no", "NA"],
        ],
        [CLEAN[0], [*CLEAN[1], None, "a remark"], [" "], CLEAN[0], CLEAN[2]],
        {"Read me": [["The label is yes or no."]], "Empty": [], "Data": CLEAN},
    ],
)
def test_ordinary_untidiness_changes_nothing(tmp_path, sheets):
    assert rows_of(save(tmp_path, sheets)) == ROWS


def test_a_title_is_noted_and_told_from_the_header(tmp_path):
    path = save(tmp_path, [["Survey"], ["answer", "verdict"], ["a", "x"], ["b", "y"]])
    assert TableFile(path).column_names() == ["answer", "verdict"]
    assert "1 row above the header, on row 2" in TableFile(path).read(["answer"]).notes[0]


def test_a_wrong_declared_size_and_a_hidden_row_lose_nothing(tmp_path):
    def hide(book):
        book.active.row_dimensions[2].hidden = True

    assert rows_of(save(tmp_path, CLEAN, hide, {b"A1:B3": b"A1:A1"})) == ROWS


def test_values_read_as_they_are_shown(tmp_path):
    day, moment = datetime.date(2024, 3, 1), datetime.datetime(2024, 3, 1, 9, 30)
    values = [1, 2.0, 1 / 3, True, day, moment, "007", "a_x000D_\nb"]
    path = save(tmp_path, [CLEAN[0], *([value, 1] for value in values)])
    assert [text for text, _ in rows_of(path)] == [
        *("1", "2", "0.333333333333333", "True", "2024-03-01", "2024-03-01 09:30:00", "007", "a\nb")
    ]


def test_a_merged_cell_serves_each_of_its_rows(tmp_path):
    rows = [CLEAN[0], ["one", "x"], [None, "y"], [None, "z"]]
    path = save(tmp_path, rows, lambda book: book.active.merge_cells("A2:A3"))
    assert rows_of(path) == [("one", "x"), ("one", "y"), ("", "z")]


def test_a_formula_gives_its_saved_result_and_is_refused_without_one(tmp_path):
    def style_a_blank(book):
        book.active["A2"].font = Font(bold=True)

    rows = [CLEAN[0], [None, 0], ["b", "=1+1"]]
    with pytest.raises(InputError, match="sheet 'Data', cell B3: a formula without its result"):
        rows_of(save(tmp_path, rows, style_a_blank))
    worked_out = save(tmp_path, rows, style_a_blank, {b"<v />": b"<v>2</v>"})
    assert rows_of(worked_out) == [("", "0"), ("b", "2")]


def test_of_several_tables_one_must_be_named(tmp_path):
    sheets = {"Train": CLEAN, "Test #1": CLEAN[:2]}
    path = save(tmp_path, sheets)
    with pytest.raises(InputError, match=r"'Train', 'Test #1' could each be.*a\.xlsx#Train"):
        rows_of(path)
    with pytest.raises(InputError, match="no sheet 'train'; did you mean 'Train'"):
        rows_of(path, "train")
    assert len(TableFile.from_argument(tmp_path / "a.xlsx#Test #1").read(["text"])) == 1
    hidden = save(tmp_path, sheets, lambda book: setattr(book["Test #1"], "sheet_state", "hidden"))
    assert rows_of(hidden) == ROWS


@pytest.mark.parametrize(
    ("rows", "rewrite", "message"),
    [
        ([], None, "the workbook is empty"),
        ([["texts", "label"]], None, "sheet 'Data', row 1: no column 'text'"),
        ([CLEAN[0], ["#NAME?", 1]], None, "cell A2: 'text' holds the error #NAME?"),
        (CLEAN, {b"</sheetData>": b""}, "not a readable workbook"),
        (CLEAN, {b'<row r="3"': b'<row r="999999999999"'}, "more than the 1,048,576 rows"),
        (CLEAN, {b"good day": b"a" * (33 << 20)}, "unpacks to more than 200 times its size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(tmp_path, rows, rewrite, message):
    with pytest.raises(InputError) as refusal:
        rows_of(save(tmp_path, rows, rewrite=rewrite))
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"text,label\n", "not a readable"), (b"\xd0\xcf\x11\xe0", "encrypted")],
)
def test_what_is_no_workbook(tmp_path, content, message):
    (tmp_path / "a.xlsx").write_bytes(content)
    with pytest.raises(InputError, match=message):
        rows_of(tmp_path / "a.xlsx")
