"""CoNLL files in each corpus's dialect, and the folders that the corpora come in."""

import gzip
from dataclasses import replace

import pytest

from despur.data.coref.conll import read_conll, write_conll
from despur.data.coref.corpus_folders import read_split
from despur.data.coref.documents import Document, from_text
from despur.errors import InputError
from support.documents import random_document

WORDS = ("Ann", "'s", "son", "left", ".", "She", "wept", ".")
MARKS = ("(2|(1)", "", "2)", "", "", "(1)", "", "")
CLUSTERS = (((0, 0), (5, 5)), ((0, 2),))


def dialect(begin, row, blank="\n", end="#end document"):
    rows = [row(i, word, mark) for i, (word, mark) in enumerate(zip(WORDS, MARKS, strict=True))]
    return "\n".join([begin, *rows[:4], rows[4] + blank, *rows[5:], end, ""])


DIALECTS = {
    "ontonotes": dialect(
        "#begin document (d); part 000",
        lambda i, w, m: f"d  0  {i}  {'/.' if w == '.' else w}  NN  *  -  -  -  -  *  {m or '-'}",
    ),
    "litbank": dialect(
        "#begin document (d); part 0", lambda i, w, m: f"d\t0\t{i}\t{w}\t" + "_\t" * 8 + m
    ),
    "ontogum": dialect(
        "# begin document ",
        lambda i, w, m: f"{i}\t{w}\t{m.replace('|', '') or '_'}",
        blank="",
        end="# end document",
    ),
    "stray tabs": dialect("#begin document (d); ", lambda i, w, m: f"d\t0\t{i}\t{w}\t{m or '-'}\t"),
}
SAVED = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", DIALECTS)
def test_every_dialect_gives_the_same_document(tmp_path, name, saved):
    (path := tmp_path / "d.conll").write_bytes(SAVED[saved](DIALECTS[name]))
    assert read_conll(path) == ([Document("d", WORDS, (0, 5), CLUSTERS)], 0)


def read(tmp_path, *marks, end="#end document"):
    rows = [f"{i}\tw\t{mark}" for i, mark in enumerate(marks)]
    (path := tmp_path / "d.conll").write_text("\n".join(["#begin document (d)", *rows, end]))
    return read_conll(path)


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        (["-", "(1", "(2", "2)"], r"d.conll, line 3: the bracket \(1 is never closed"),
        (["(1)", "-", "1)"], r"d.conll, line 4: 1\) closes a bracket that isn't open"),
        (["(1", "2)"], r"line 3: 2\) closes"),
        (["(PERSON)"], "line 2: the last column holds '\\(PERSON\\)'"),
        (["12"], "line 2: the last column holds '12'"),
        ([], "line 1: this document has no words"),
    ],
)
def test_bad_brackets_are_refused_with_their_line(tmp_path, marks, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, *marks)


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 1: this document has no `#end document`"):
        read(tmp_path, "(1)", end="")


def test_a_repeated_mention_stays_in_the_cluster_that_came_first(tmp_path):
    (document,), repeats = read(tmp_path, "(7)", "(3)", "(3(7", "7)3)")
    assert (document.clusters, repeats) == ((((0, 0), (2, 3)), ((1, 1),)), 1)


def test_what_is_written_is_read_back(tmp_path):
    documents = [replace(random_document(seed), speakers=()) for seed in range(30)]
    touching = Document("a b#2", tuple("vwxyz"), clusters=(((0, 2), (0, 4), (2, 2), (2, 3)),))
    (path := tmp_path / "d.conll").write_text(write_conll([*documents, touching]))
    assert read_conll(path) == ([*documents, touching], 0)


def test_speakers_come_from_the_tenth_column(tmp_path):
    rows = [f"d 0 0 I PRP * - - - {speaker} * -\n" for speaker in ("Ann", "Bob")]
    (path := tmp_path / "d.conll").write_text(f"#begin document (d)\n{''.join(rows)}#end document")
    assert read_conll(path)[0][0].speakers == ("Ann", "Bob")


LAYOUTS = {
    "joined": {"dev.english.v4_gold_conll": "a", "train.english.v4_gold_conll": "b"},
    "conll-2012": {
        "v4/data/development/data/english/annotations/nw/a.v4_gold_conll": "a",
        "v4/data/development/data/english/annotations/nw/a.v4_auto_conll": "a",
        "v4/data/development/data/chinese/annotations/nw/c.v4_gold_conll": "c",
        "v4/data/train/data/english/annotations/nw/b.v4_gold_conll": "b",
    },
    "litbank": {
        "coref/conll/a.conll": "a",
        "coref/conll/b.conll": "b",
        "folds/0/dev.ids": "a.tsv\n",
        "folds/1/dev.ids": "b.tsv\n",
    },
    "gum": {
        "coref/ontogum/conll/GUM_a.conll": "a",
        "coref/ontogum/conll/GUM_b.conll": "b",
        "coref/gum/conll/GUM_a.conll": "c",
        "splits.md": "# Splits\n\n## dev\n\n  * GUM_a\n\n## train\n\n  * GUM_b\n",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_split_is_found_in_each_corpus_layout(tmp_path, layout):
    for name, content in LAYOUTS[layout].items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(write_conll([Document(content, ("w",))]) if "conll" in name else content)
    assert [document.name for document in read_split(tmp_path, "dev")[0]] == ["a"]
    with pytest.raises(InputError, match="no test documents"):
        read_split(tmp_path, "test")


def test_pieces_keep_every_word_and_mention():
    for seed in range(20):
        document = random_document(seed, sentences=9)
        pieces = document.pieces(10)
        assert sum((piece.words for piece in pieces), ()) == document.words
        assert max(len(piece.words) for piece in pieces) <= 10

        def mentions(d):
            return [d.words[first : last + 1] for spans in d.clusters for first, last in spans]

        assert sorted(m for piece in pieces for m in mentions(piece)) == sorted(mentions(document))


def test_running_text_is_cut_into_words_and_sentences():
    text = "Title\n\nMrs. O’Hara didn't pay $3.50. “Why?” he asked. It's Ann's."
    document, places = from_text("t", text)
    assert document.text().splitlines() == [
        "Title",
        "Mrs. O ’ Hara did n't pay $ 3.50 .",
        "“ Why ? ” he asked .",
        "It 's Ann 's .",
    ]
    assert tuple(text[start:end] for start, end in places) == document.words
