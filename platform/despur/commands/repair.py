"""`despur repair`: an audit, a job, an ordinary study, and the export of a proved winner."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from despur.commands import export, init, run
from despur.commands.audit import Named
from despur.commands.model_folder import check_unused, whole_or_not_at_all
from despur.commands.views import Display
from despur.conclusions import repair as judging
from despur.conclusions.comparison import Comparison, compare
from despur.conclusions.repair_cost import Changes
from despur.conclusions.status import study_status
from despur.config.job import Job
from despur.config.job_file import parse_job
from despur.config.yaml_files import dump_yaml, parse_yaml
from despur.data.tables.columns import plain_name
from despur.data.tables.frames import Frame
from despur.errors import InputError, NothingToRepairError, StudyError, Tell
from despur.metrics.metric import parts
from despur.reports.html.document import write_report
from despur.reports.tables.formats import markdown
from despur.reports.tables.status import failure_lines
from despur.runner.resume import existing_manifest
from despur.runner.winners import winning_runs
from despur.storage.folder import Folder
from despur.storage.frames import frame_file, keeping_frames
from despur.storage.records import RunKey
from despur.storage.reopening import stored_job
from despur.storage.store import Store
from despur.tasks.own_files.columns import NO_LABEL
from despur.tasks.own_files.sources import SplitFile, SplitInMemory
from despur.text.labels import class_or_output
from despur.text.word_lists import load_word_list

JOB, _CONFIG = "job.yaml", "config.yaml"
_COST_IN_ACCURACY = 5.0


@dataclass(frozen=True)
class Repair:
    answer: str
    model: Path | None = None
    """None if nothing earned it."""
    study: Path | None = None
    report: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Options:
    model: str
    to: Path
    out: Path
    labels: Sequence[str] = ()
    hours: float = 4
    max_cost: float | None = None
    address: str | None = None
    in_process: bool = False


def study_folder(to: Path, out: Path | None) -> Path:
    """By default it is named for the model's folder, so that two repairs don't meet."""
    return out or Path("studies", to.resolve().name)


def repair(
    named: Named,
    options: Options,
    display: Callable[[], AbstractContextManager[Display]],
    tell: Tell,
) -> Repair:
    """`display` gives a context in which the study's progress is shown."""
    _check(options)
    try:
        named = _audited(named, options, tell)
    except NothingToRepairError as verdict:
        return Repair(str(verdict))
    named, frames = _without_frames(named, options.out)
    with keeping_frames(Folder(options.out), frames):
        return _concluded(_studied(named, options, display, tell), options.to, tell)


def _without_frames(named: Named, study: Path) -> tuple[Named, dict[Path, bytes]]:
    """A DataFrame's rows become a file in the study, which its job can name."""
    splits, files, columns = dict(named.splits), {}, named.columns
    wanted = [*columns.text, *columns.labels, *columns.grouping, *filter(None, [columns.cluster])]
    for name, split in named.splits.items():
        if isinstance(split, SplitInMemory) and isinstance(split.frame, Frame):
            path, content = frame_file(name, split.frame, [*wanted, *(split.where or ())])
            files[path] = content
            splits[name] = SplitFile(
                role=split.role, path=str(study.resolve() / path), where=split.where
            )
    return replace(named, splits=splits), files


def _studied(
    named: Named,
    options: Options,
    display: Callable[[], AbstractContextManager[Display]],
    tell: Tell,
) -> Store:
    text = init.first_job(named, None, options.hours, tell, options.model, options.labels)
    written = parse_job(parse_yaml(text.decode(), JOB), Path.cwd(), "repair")
    job = _with_added_arms(_with_cost(written, options.max_cost), options.out)
    with display() as shown:
        store = run.run(
            job, options.out, shown, address=options.address, in_process=options.in_process
        )
    if not (options.out / JOB).exists():
        as_run = dump_yaml(store.manifest.job.document()).encode()
        store.folder.write(JOB, text if job.search == written.search else as_run)
    if (status := study_status(store)).can_retry:
        hint = "Once the cause is mended, run `despur run STUDY --retry-failed`, then this again."
        raise StudyError(
            "\n".join([f"{options.out}: some runs failed.", *failure_lines(status), hint])
        )
    return store


def _with_added_arms(job: Job, study: Path) -> Job:
    """The user may have added some to the study's job, and they can win too."""
    if (manifest := existing_manifest(Folder(study))) is None:
        return job
    written = {arm.name for arm in job.arms}
    added = [arm for arm in stored_job(study, manifest).arms if arm.name not in written]
    return replace(job, arms=(*job.arms, *added))


def _check(options: Options) -> None:
    """Before the audit, which takes a while."""
    check_unused(options.to)
    to, out = options.to.resolve(), options.out.resolve()
    if to.is_relative_to(out) or out.is_relative_to(to):
        raise InputError("--to and --out must be separate folders, neither inside the other")
    if options.in_process and options.address:
        raise InputError("--in-process trains here and --address on a cluster; give one of them")
    if options.max_cost is not None and not 0 <= options.max_cost <= 100:
        raise InputError(f"--max-cost {options.max_cost:g}: expected points from 0 to 100")


def _audited(named: Named, options: Options, tell: Tell) -> Named:
    """A study that has begun has had its audit. Labelled rows without a list get `init`'s."""
    if named.label_is_optional and named.columns.labels:
        named = _without_a_doubtful_label(named, options, tell)
    if named.word_list is None and named.columns.labels:
        return named
    if (old := existing_manifest(Folder(options.out))) is None:
        return init.with_word_list(named, options.model, tell)
    return replace(named, word_list=named.word_list or old.job.task.get("word_list"))


def _without_a_doubtful_label(named: Named, options: Options, tell: Tell) -> Named:
    """A guessed column may be a topic or a source, unless its name says otherwise."""
    label = named.columns.label
    if options.labels or "label" in plain_name(label):
        return named
    tell(f"The column {label!r} isn't used. If it holds labels, name it with --label.")
    columns = replace(named.columns, label=NO_LABEL, label_cut=None)
    guesses = tuple(guess for guess in named.guesses if "label column" not in guess)
    return replace(named, columns=columns, guesses=guesses)


def _with_cost(job: Job, max_cost: float | None) -> Job:
    """A job for words has a limit already, in agreement. Another gets one in accuracy."""
    search = job.search
    if search.max_cost is None and job.select in ("dev/accuracy", "dev/macro_f1"):
        if max_cost is None:
            return job
        search = replace(search, ordinary="dev/agreement")
    if max_cost is None:
        max_cost = _COST_IN_ACCURACY if search.max_cost is None else search.max_cost
    return replace(job, search=replace(search, max_cost=max_cost))


def _concluded(store: Store, to: Path, tell: Tell) -> Repair:
    study, comparison = store.folder.path, compare(store)
    report, decision = write_report(store), judging.decide(store, comparison)
    # If only controls have winners, the answer is about them, which would distract.
    reasons, detail = list(decision.reasons), comparison.answer if decision.was_confirmed else ""
    for arm in decision.arms:
        (winner,) = winning_runs(store, [arm], None, tell)
        excess, changes = _cost(store, comparison, winner.record.key)
        if excess is None:
            _write_model(store, arm, to, report, changes, tell)
            if len(decision.arms) > 1:
                changes = f"The model is that of {arm}. {changes}"
            return Repair(f"{comparison.answer}\n{changes}", to, study, to / report.name)
        reasons.append(f"{arm} {excess}.")
        detail = changes
    why = " ".join(["No model is written.", *reasons])
    return Repair(f"{why}\n{detail}".strip(), None, study, report)


def _write_model(store: Store, arm: str, to: Path, report: Path, changes: str, tell: Tell) -> None:
    with whole_or_not_at_all(to) as partial:
        (exported,) = export.export(store.folder.path, partial / ".export", arm, None, tell)
        for path in (exported / "model").iterdir():
            path.rename(partial / path.name)
        # It names the user's files, and the model's folder may be published.
        store.folder.write(_CONFIG, (exported / _CONFIG).read_bytes())
        shutil.rmtree(partial / ".export")
        shutil.copyfile(report, partial / report.name)
        with (partial / "README.md").open("a", encoding="utf-8") as card:
            card.write(f"\n## What the repair changes\n\n{markdown(changes)}\n")


def _cost(store: Store, comparison: Comparison, run: RunKey) -> tuple[str | None, str]:
    """Why this run's own weights may not be shipped, if so, and what they change."""
    manifest, (condition,) = store.manifest, comparison.conditions
    untouched = next(w for w in condition.winners if w.arm == comparison.baseline)
    word_list = manifest.job.task.get("word_list")
    words = load_word_list(word_list).words if word_list else ()

    def on(*splits: str) -> Changes:
        before = RunKey(untouched.config_id, run.seed)
        return Changes.read(store, before, run, splits, words, _positive(store))

    dev, test = parts(comparison.select)[0], parts(str(comparison.headline))[0]
    changes = " ".join(on(test).sentences(test))
    if not words or manifest.search.max_cost is None:
        return None, changes
    return on(dev, test).excess(manifest.search.max_cost), changes


def _positive(store: Store) -> str | None:
    """The class that counts as a flag."""
    task, classes = store.manifest.job.task, store.manifest.conditions[0].labels
    if len(classes) < 2:
        return None
    if isinstance(task["label"], list | tuple):
        return classes[1]
    given = None if task["positive"] is None else str(task["positive"])
    number = class_or_output(given, classes, "--positive")[0]
    return None if number is None else classes[number]
