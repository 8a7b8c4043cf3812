"""report.html, for studies of every shape and at every stage."""

import base64
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape
from pathlib import Path
from statistics import fmean

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from matplotlib.figure import Figure

from despur.commands.analyse import analyse_sensitivity
from despur.conclusions.comparison import compare
from despur.conclusions.history import History
from despur.config.job_file import read_job
from despur.config.yaml_files import dump_yaml
from despur.reports.analyses.changes import changes
from despur.reports.analyses.stored import stored_figures, write_analysis
from despur.reports.html import pictures
from despur.reports.html.document import page
from despur.reports.html.parts import Study
from despur.reports.html.sections import comparison, reproduce, rows
from despur.reports.html.study_chart import study_chart
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.seeds import seed_differences
from despur.storage.predictions import predictions_path, rows_path
from despur.storage.records import RunKey
from despur.storage.store import SearchKey, Store
from support import needs
from support.simulated import peak_at_beta_one, simulate
from support.studies import small_job

ARM, TEXT = "_<i>$1 & $2", "<script>alert('row')</script> {{ 1 + 1 }}"
BETA = "method.alignment.beta"
# For each row, how many of three seeds get it right.
RIGHT = {"baseline": [0, 1, 3, 2, 3, 0], ARM: [2, 3, 0, 1, 3, 0]}


def first_config_diverges(order, split):
    alignment = order.config.method.get("alignment")
    return "diverged" if alignment and alignment.beta == 5 else peak_at_beta_one(order, split)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Raced, with stopped and diverged runs, a constraint, predictions and awkward names."""
    space = {BETA: {"low": 0.01, "high": 5, "log": True}, "method.alignment.critic_ratio": [1, 2]}
    job = small_job(
        arms={"baseline": {}, ARM: {"method": {"alignment": {}}, "space": space}},
        search={"runs": 24, "sampler": "random", "racing": True, "halving": True, "max_cost": 5},
        seeds=3,
        confirm_seeds=3,
    )
    store = simulate(tmp_path_factory.mktemp("page"), job, first_config_diverges)[0]
    write_predictions(store, RIGHT)
    return store


def write_predictions(store, right):
    def write(name, **columns):
        (store.folder.path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), store.folder.path / name)

    for arm, counts in right.items():
        choice, size = History(store, SearchKey("", arm)).choice(), len(counts)
        for number, seed in enumerate(choice.look.seeds):
            own = [number < count for count in counts]
            said = ["yes" if one else "no" for one in own]
            name = predictions_path(RunKey(choice.winner.config_id, seed))
            write(name, split=["test_shifted"] * size, row=range(size), prediction=said, right=own)
    name = rows_path(store.manifest.conditions[0].splits["test_shifted"].fingerprint)
    texts = [f"{TEXT} {row + 1}" for row in range(size)]
    write(name, text=texts, text_pair=[None] * size, answer=["yes"] * size)


@pytest.fixture(scope="module")
def drawn(store):
    return page(store, examples=True)


def sections(html):
    return re.findall(r'<section id="([^"]+)"', html)


def words(html):
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", html, flags=re.S)).split())


def test_it_opens_with_the_answer_and_has_every_section(store, drawn):
    html, files = drawn
    assert words(html.partition("<body>")[2]).startswith(f"small {compare(store).answer}")
    expected = "comparison trade-off settings search training rows failures cost reproduce"
    assert sections(html) == expected.split()
    assert "settings-_-i-1-2-heat-map.svg" in files
    for phrase in ("fewer seeds", "stopped early", "diverged or failed", "made to fail"):
        assert phrase in words(html)


def charted(store):
    """Each line of the opening chart, with its two marks."""
    study = Study.read(store)
    [panel] = study_chart(study.comparison, study.pens).panels.values()
    panel.draw(axes := Figure().add_subplot())
    marks = [line.get_xdata()[0] for line in axes.lines]
    names = [label.get_text() for label in axes.get_yticklabels()]
    return dict(zip(names, zip(marks[::2], marks[1::2], strict=True), strict=True))


def test_it_opens_with_a_chart_of_the_groups_before_and_after(tmp_path):
    stored = Path(__file__).parents[1] / "fixtures/0.2.0/studies/refitted"
    lines = charted(Store.open(shutil.copytree(stored, tmp_path / "study")))
    first, *_, last = lines
    assert (first, last) == ("'billing' rows whose channel is 'email'", "all rows")
    assert lines[first] == pytest.approx((0.3, 0.5))


def test_a_study_with_a_word_list_opens_with_a_chart_of_the_words(tmp_path):
    store = simulate(tmp_path, small_job(search={"configs": 1}))[0]
    untouched = History(store, SearchKey("", "baseline")).choice().winner.config_id
    flips = {"flip_rate": 0.3, "flip_rate/deaf": 0.2, "flip_rate/gay": 0.4}
    for record in map(store.whole_record, store.recorded()):
        left, split = (
            1 if record.key.config_id == untouched else 0.25,
            record.splits["test_shifted"],
        )
        metrics = split.metrics | {name: left * rate for name, rate in flips.items()}
        splits = record.splits | {"test_shifted": replace(split, metrics=metrics)}
        store.add_record(replace(record, splits=splits))
    lines = charted(store)
    assert list(lines) == ["gay", "deaf", "any listed word"]
    assert lines["gay"] == pytest.approx((0.4, 0.1))


def test_it_needs_nothing_outside_itself_and_users_text_stays_text(drawn):
    html = drawn[0]
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.*?)"', html)
    )
    assert not re.search(r"<script|<i>|url\(|@import", html)
    assert TEXT in words(html)
    first = base64.b64decode(re.search(r"svg\+xml;base64,([^\"]+)", html)[1]).decode()
    assert ARM in unescape(first)


def test_every_seed_is_a_dot(store):
    study = Study.read(store)
    panel = comparison.section(study).parts[0].panels["", "test_shifted/accuracy"]
    panel.draw(axes := Figure().add_subplot())
    dots = [sorted(line.get_xdata()) for line in axes.lines if line.get_marker() != "|"]
    own_rows = [r for r in study.comparison.conditions[0].rows if r.split == "test_shifted"]
    assert dots == [sorted(row.by_seed.values()) for row in own_rows]
    assert [len(own) for own in dots] == [3, 3]


def test_no_search_runs_test_metric_reaches_the_page(store, drawn, tmp_path):
    other = Store.open(shutil.copytree(store.folder.path, tmp_path / "study"))
    for key in other.recorded():
        record = other.whole_record(key)
        if key.seed in other.manifest.seeds:
            splits = {
                name: replace(split, metrics={"accuracy": 0.123}) if split.role == "test" else split
                for name, split in record.splits.items()
            }
            other.add_record(replace(record, splits=splits))
    oracle = analyse_sensitivity(other, [], [BETA], ["test"], oracle=True)
    assert {row["value"] for row in oracle.rows} == {0.123}
    write_analysis(other, replace(oracle, name="peek"))
    assert page(other, examples=True)[0] == drawn[0]
    with pytest.raises(ValueError, match="not a dev split"):
        History(other, SearchKey("", ARM)).trials_by("test/accuracy")


def test_rows_are_fixed_and_broken_by_most_seeds(store, drawn):
    found = changes(store, "", ARM, "test_shifted")
    assert (found.fixed().tolist(), found.broken().tolist()) == ([0, 1], [2, 3])
    assert found.counts() == (2, 2, 1, 1, 0)
    assert f"{TEXT} 3 row 3 answer yes baseline yes (3/3 right) {ARM} no (0/3" in words(drawn[0])


def test_a_row_on_which_the_seeds_tie_is_neither_fixed_nor_broken(tmp_path):
    store = simulate(tmp_path, small_job())[0]
    write_predictions(store, {"baseline": [2, 0, 1, 0], "aligned": [1, 1, 2, 2]})
    assert changes(store, "", "aligned", "test_shifted").counts() == (1, 0, 0, 0, 3)


def test_a_coreference_answer_is_shown_in_words():
    text = "The cook thanked the CEO as he left"
    assert rows._answer("[[[0,1],[6,6]],[[3,4]]]", text, spans=True) == "The cook = he; the CEO"
    assert rows._answer("0.250", text, spans=True) == "0.250"
    assert rows._answer("[]", text, spans=False) == "[]"


def test_the_job_on_the_page_is_the_studys(store, tmp_path):
    (job,) = reproduce.section(Study.read(store)).parts[2].parts
    (tmp_path / job.download).write_text(job.text)
    assert dump_yaml(read_job(tmp_path / job.download, ()).document()) == job.text


def test_an_analysis_of_earlier_winners_is_left_out(tmp_path):
    store = simulate(tmp_path, small_job())[0]
    write_analysis(store, analyse_sensitivity(store, [], [], [], oracle=False))
    assert [name for name, _, _ in stored_figures(store)] == ["sensitivity"]
    assert list(stored_figures(simulate(tmp_path, small_job(seeds=3))[0])) == []


DOZEN = {f"arm {n}": {"method": {"alignment": {"beta": n + 1}}} for n in range(12)}


@pytest.mark.parametrize(
    ("changed", "options", "phrase"),
    [
        ({}, {"stop_after": 0}, "No winner has a result yet"),
        ({}, {"stop_after": 5}, "unfinished, 5 of"),
        (
            {},
            {"score": lambda order, split: f"failed: {'ab'[order.key.seed]}"},
            "No arm has a winner",
        ),
        ({"arms": {"alone": {}}, "seeds": 1, "confirm_seeds": 0}, {}, "nothing to compare"),
        ({"arms": DOZEN, "seeds": 1, "confirm_seeds": 1}, {}, "One seed can't tell"),
    ],
)
def test_a_study_of_any_shape_has_a_page(tmp_path, changed, options, phrase):
    html = page(simulate(tmp_path, small_job(**changed), **options)[0])[0]
    assert phrase in words(html)
    assert sections(html)[-1] == "reproduce"


def test_a_gap_and_a_bias_are_drawn_in_their_own_units(tmp_path):
    """As in coreference, where the ordinary split has no accuracy."""
    store = simulate(tmp_path, small_job(search={"configs": 1}))[0]
    store.manifest = replace(
        store.manifest, job=replace(store.manifest.job, headline="test_shifted/gap")
    )
    store.manifest.metrics["test_shifted/gap"] = {"direction": "zero"}
    store.manifest.metrics["test_shifted/bias_mean"] = {"direction": "zero", "unit": "number"}
    for record in map(store.whole_record, store.recorded()):
        splits = dict(record.splits)
        score = splits["test_shifted"].metrics["accuracy"]
        splits["test"] = replace(splits["test"], metrics={"f1": score})
        own = {"gap": 0.6 - score, "bias_mean": score / 2}
        splits["test_shifted"] = replace(splits["test_shifted"], metrics=own)
        store.add_record(replace(record, splits=splits))
    study = Study.read(store)
    large, small, *_ = comparison.section(study).parts
    labels = []
    for panel in [*large.panels.values(), *small.panels.values()]:
        panel.draw(axes := Figure().add_subplot())
        labels.append(axes.get_xlabel())
    assert labels[::2] == ["test_shifted/gap (%)", "test/f1 (%)", "test_shifted/bias_mean"]
    baseline, other = (r for r in study.comparison.conditions[0].rows if r.metric == "gap")
    assert baseline.estimate.mean > 0 > other.estimate.mean
    assert fmean(seed_differences(other, baseline)) == pytest.approx(other.difference.mean)


def test_the_command_saves_the_figures_of_an_old_study_without_torch(tmp_path):
    study = shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", tmp_path / "study")
    code = (
        "import sys; from despur.cli.main import app; from despur.reports.html import document; "
        "document.SECTIONS = document.SECTIONS[2:3] + document.SECTIONS[-3:]; "
        "app(sys.argv[1:], standalone_mode=False); "
        "assert not {'torch', 'ray', 'optuna', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, "report", study, "--figures"], check=True)
    assert {path.suffix for path in (study / "figures").iterdir()} == {".svg", ".pdf"}
    assert "trade-off" in sections((study / "report.html").read_text())


def test_names_that_differ_only_in_odd_characters_get_their_own_files():
    found = pictures.Pictures([])
    for name in ("../去", "../偏"):
        found.image(["search", name], Panel("", lambda axes: None))
    assert len(found.files) == 2
    assert all(re.fullmatch(r"search[\w.-]*\.svg", name) for name in found.files)


MEASURE = """<body><script>
onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: [...page.images].filter(image => image.naturalWidth && image.width > 250).length,
    columns: new Set([...page.querySelectorAll("#settings img")].map(image => image.x)).size,
    answer: page.querySelector(".answer").getBoundingClientRect().bottom < 500,
    elements: page.querySelectorAll("script, i").length,
  }));
  document.body.textContent = JSON.stringify(found);
};
</script><iframe src="report.html" width="360"></iframe><iframe src="report.html" width="1200">
</iframe></body>"""


def test_chromium_shows_it_on_a_phone_and_on_a_desk(drawn, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    needs.require(browser, "Chromium")
    needs.isolation()
    (tmp_path / "report.html").write_text(drawn[0], encoding="utf-8")
    (tmp_path / "measure.html").write_text(MEASURE)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--enable-logging=stderr", "--dump-dom"]
    address = (tmp_path / "measure.html").as_uri()
    done = subprocess.run([browser, *flags, address], capture_output=True, text=True, timeout=300)
    fine = {"overflow": 0, "images": len(drawn[1]), "answer": True, "elements": 0}
    assert json.loads(words(done.stdout)) == [fine | {"columns": 1}, fine | {"columns": 3}]
    assert "CONSOLE" not in done.stderr
