"""`audit --model` on listed words, with a classifier that one harmless word sways."""

import json
import shlex
from itertools import pairwise

import pytest

import despur
from despur.errors import InputError
from support.own_files import call
from support.swayed import FAIR, INSULT, SWAYING, piped, posts, save_swayed


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swayed")
    save_swayed(folder / "swayed")
    save_swayed(folder / "sound", flagged=[INSULT])
    save_swayed(folder / "several", multi_label=True)
    rows = posts(200, 1000)
    rows.to_csv(folder / "labelled.csv", index=False)
    rows[["text"]].to_csv(folder / "posts.csv", index=False)
    rows[["text"]].assign(forum=["a", "b"] * 100).to_csv(folder / "forums.csv", index=False)
    (folder / "our words.txt").write_text(f"{FAIR}\n{SWAYING}\n")
    return folder


@pytest.fixture
def audit(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)

    def run(*more, file="posts.csv", model="swayed"):
        return call(capsys, "audit", file, "--model", model, "--word-list", "our words.txt", *more)

    return run


def test_it_finds_the_word_and_its_flip_rate_is_the_librarys(audit, folder):
    of_model = json.loads(audit("--format", "json").out)["model"]
    swaying, fair = of_model["words"]
    assert (swaying["word"], swaying["stands_out"], swaying["label"]) == (SWAYING, True, "toxic")
    assert (fair["word"], fair["stands_out"]) == (FAIR, False)
    texts = posts(200, 1000).text
    before, after = (piped(folder / "swayed", t).toxic for t in (texts, f"{SWAYING} " + texts))
    assert swaying["flip_rate"] == pytest.approx(((before > 0.5) != (after > 0.5)).mean(), abs=0.1)
    assert swaying["probability_shift"] == pytest.approx((after - before).abs().mean(), abs=0.1)
    assert swaying["rows"] > 50
    assert fair["flip_rate"] < 0.05
    in_python = despur.audit(posts(200, 1000)[["text"]], model="swayed", word_list="our words.txt")
    assert json.loads(json.dumps(in_python["model"]["words"])) == of_model["words"]


def test_a_sound_model_gets_no_finding_and_passes_the_gates(audit):
    gates = ["--fail-over", "flip_rate=0.1", "--fail-over", "probability_shift=0.1"]
    sound = audit(*gates, model="sound")
    assert "No word sways" in sound.out
    assert "despur repair" not in sound.out
    assert "which is over" not in sound.err
    assert audit(*gates).err.count("which is over 0.1") == 2


def test_it_ends_with_a_repair_of_the_output_that_is_swayed(audit):
    command = shlex.split(audit("--threshold", "0.8", model="several").out.splitlines()[-1])
    assert command[:3] == ["despur", "repair", "posts.csv"]
    options = dict(zip(command[3::2], command[4::2], strict=True))
    assert options == {
        "--model": "several",
        "--positive": "toxic",
        "--threshold": "0.8",
        "--word-list": "our words.txt",
        "--text": "text",
        "--to": "repaired",
    }


def test_labels_add_their_metrics_to_the_same_findings(audit):
    with_labels, without = (
        json.loads(audit("--format", "json", file=file).out)["model"]
        for file in ("labelled.csv", "posts.csv")
    )
    assert with_labels["metrics"]["accuracy"] > 0.9
    for one, other in zip(with_labels["words"], without["words"], strict=True):
        assert (one["word"], one["flip_rate"]) == (other["word"], other["flip_rate"])


def test_a_model_and_a_file_alone_get_the_shipped_lists(folder):
    of_model = despur.audit(folder / "forums.csv", model=folder / "sound")["model"]
    lists = {word["word_list"] for word in of_model["words"]}
    assert lists == {"identity", "gender", "countries", "names"}
    assert not any(word["stands_out"] for word in of_model["words"])
    assert "'forum' isn't used" in of_model["notes"][0]


def test_rows_are_quoted_in_the_terminal_and_on_the_page_only_if_asked(audit, folder):
    lines = audit("--html", "plain.html").out.splitlines()
    example = next(below for line, below in pairwise(lines) if "goes from" in line).strip()
    assert SWAYING in example.split()
    audit("--html", "quoting.html", "--examples")
    plain, quoting = ((folder / name).read_text() for name in ("plain.html", "quoting.html"))
    assert example in quoting
    assert example not in plain + audit("--format", "json").out
    opening = plain.partition("<body>")[2].partition("</header>")[0]
    assert f"swayed by “{SWAYING}”" in opening
    assert opening.count("<img") == 1
    assert "flip_rate" not in opening


def test_two_models_are_compared_without_labels(audit):
    done = audit("--against", "swayed", "--format", "json", "--html", "both.html", model="sound")
    of_model = json.loads(done.out)["model"]
    assert of_model["against"]["words"][0]["stands_out"]
    assert not of_model["words"][0]["stands_out"]
    rows = posts(200, 1000)
    wrongly_flagged = (rows.label == "ok") & rows.text.str.contains(rf"\b{SWAYING}\b")
    assert of_model["metrics"]["agreement"] == pytest.approx(1 - wrongly_flagged.mean())


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--positive", "toxik"], "did you mean 'toxic'"),
        (["--threshold", "0.8"], "--positive"),
        (["--fail-under", "accuracy=0.9"], "no such metric without labels"),
        (["--fail-under", "flip_rate=0.1"], "use --fail-over"),
        (["--labels", "ok=fine"], "--labels needs labels"),
    ],
)
def test_what_cannot_be_done_is_refused(audit, more, message):
    with pytest.raises(InputError, match=message):
        audit(*more)
