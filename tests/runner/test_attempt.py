import gc
import weakref

import pytest

from despur.runner.attempt import Attempt
from despur.runner.events import Ended
from despur.runner.executor import RunSpec, Work
from despur.storage.records import RunKey
from despur.training import evaluation
from despur.training.inputs import RunInputs
from despur.training.loop import Run
from support.runs import ALL_TERMS, CPU, make_config, random_corpus, random_pretrained


def attempt(method=ALL_TERMS, train=None, seed=3, **options):
    spec = RunSpec(RunKey("id", seed), make_config(method, **train or {}), keep_weights=True)
    return Attempt(Work(spec, RunInputs(random_corpus(), random_pretrained()), **options), CPU)


def essence(report):
    record = report.record
    return record.status, record.steps, record.splits, record.curves, report.weights


def test_a_result_depends_on_the_seed_and_not_on_what_the_process_did_before():
    first = essence(attempt().advance(60))
    assert essence(attempt(seed=4).advance(60)) != first
    assert essence(attempt().advance(60)) == first


def test_evaluating_along_the_way_changes_nothing_and_never_touches_test(monkeypatch):
    plain, predict, sizes = attempt().advance(60), evaluation.head_outputs, []
    monkeypatch.setattr(
        evaluation, "head_outputs", lambda *a: sizes.append(len(a[1].ids)) or predict(*a)
    )
    watched = attempt(train={"eval_every": 2}).advance(60)
    assert watched.weights == plain.weights
    assert [step for step, _ in watched.record.curves["dev/accuracy"]] == [2, 4, 6]
    assert sizes.count(len(random_corpus().splits["test"].tokens.ids)) == 1


@pytest.mark.parametrize("damage", [None, "cut", "flipped", "empty"])
def test_it_goes_on_from_a_checkpoint_or_from_the_start_if_that_is_damaged(damage):
    first = attempt(checkpoint_seconds=0)
    saved = [b"".join(first.advance(0).checkpoint.pieces) for _ in range(3)][-1]
    flipped = saved[:9000] + bytes([saved[9000] ^ 1]) + saved[9001:]
    saved = {None: saved, "cut": saved[:-100], "flipped": flipped, "empty": b""}[damage]
    second = attempt(saved=saved)
    assert second.advance(0).share_done == (1 if damage else 4) / 6
    assert essence(second.advance(60)) == essence(attempt().advance(60))


def test_a_run_that_diverges_is_recorded_as_such():
    record = attempt({}, {"lr": 1e30, "steps": 50}).advance(60).record
    assert (record.status, record.splits) == ("diverged", {})
    assert record.steps < 10
    assert "not finite" in record.error


def test_a_run_that_raises_is_recorded_with_its_cause(monkeypatch):
    monkeypatch.setattr(Run, "step", lambda self: 1 / 0)
    report = attempt().advance(60)
    assert (report.record.status, type(report)) == ("failed", Ended)
    assert report.record.error == "ZeroDivisionError: division by zero"


def test_nothing_keeps_a_finished_run_alive():
    finished = attempt()
    report = finished.advance(60)
    parameter = weakref.ref(finished._main_run.model.parameters["classifier.weight"])
    del finished
    gc.collect()
    assert report.record.status == "ok"
    assert parameter() is None


@pytest.mark.parametrize(("split", "status"), [("dev", "diverged"), ("test", "ok")])
def test_outputs_that_arent_finite_disqualify_a_run_only_on_a_dev_split(split, status):
    corpus, pretrained = random_corpus(), random_pretrained()
    tokens = corpus.splits[split].tokens
    tokens.ids[tokens.offsets[:-1] + 1] = 299
    pretrained.weights["embeddings.word_embeddings.weight"][299] = float("nan")
    record = (
        Attempt(Work(RunSpec(RunKey("id", 0), make_config()), RunInputs(corpus, pretrained)), CPU)
        .advance(60)
        .record
    )
    assert record.status == status
    if status == "ok":
        assert record.splits["test"].metrics["accuracy"] == 0


def test_a_report_is_quick_to_log_whatever_it_carries():
    assert len(repr(attempt().advance(60))) < 200


def test_a_checkpoint_copies_none_of_the_runs_tensors():
    started = attempt({}, checkpoint_seconds=0)
    pieces = list(started.advance(0).checkpoint.pieces)
    run = started._main_run
    own = [*run.model.trained().values(), *(t for o in run.optimisers for t in o.state().values())]
    addresses = {tensor.data_ptr() for tensor in own}
    copied = [p for p in pieces if isinstance(p, bytes) or p.ctypes.data not in addresses]
    assert sum(map(len, copied)) < 0.1 * sum(map(len, pieces))
