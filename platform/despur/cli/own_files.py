"""The commands for a user's own files."""

import functools
import inspect
import json
import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from despur.cli import options
from despur.errors import InputError, printable, tell

if TYPE_CHECKING:
    from despur.analysis.model_audit.findings import ModelAudit
    from despur.commands.audit import Named

app = typer.Typer()

# As a shell reports a program that SIGPIPE ended.
_PIPE_CLOSED = 141


class _SeveralTexts(TyperCommand):
    """Reads `--text a b` as `--text a --text b`, and `--words` and `--labels` likewise.

    It leaves the command its own arguments.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        lacking = sum(one.param_type_name == "argument" for one in self.params)
        further, option, is_value = dict[int, str](), "", False
        for i, word in enumerate(args):
            if is_value:
                is_value = False
            elif word == "--":
                lacking -= len(args) - i - 1
                break
            elif word.startswith("-"):
                option, is_value = word.partition("=")[0], "=" not in word
            elif option in ("--text", "--words", "--labels"):
                further[i] = option
            else:
                lacking -= 1
        values = list(further)[: max(0, len(further) - max(0, lacking))]
        spelt = [f"{further[i]}={word}" if i in values else word for i, word in enumerate(args)]
        return super().parse_args(ctx, spelt)


_File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A table of rows. BOOK.xlsx#SHEET names a sheet.")
]
_MODEL = typer.Option(
    "--model", metavar="MODEL", help="A trained classifier: a folder or a hub name."
)
_Labels = Annotated[
    list[str] | None,
    typer.Option(metavar="MODEL=FILE...", help="The file's name for a label of the model."),
]
_Group = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="A column for worst-group accuracy.")
]
_Hours = Annotated[
    float, typer.Option(min=0, help="The time that the study may take here. The job is cut to fit.")
]
_Limits = Annotated[
    list[str] | None,
    typer.Option(metavar="METRIC=VALUE", help="Exit with 1 if so; a value is from 0 to 1."),
]


@dataclass(frozen=True)
class _Rows:
    """The options with which `audit`, `init` and `repair` say what is in a user's files."""

    file: _File
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN...", help="The text column, or two. Guessed if it is plain."),
    ] = None
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="The label column; repeat it for several 0/1 columns."),
    ] = None
    label_cut: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="A label of at least P is 1, and any other 0; 0.5 for shares."
        ),
    ] = None
    encoding: options.Encoding = None
    dev: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Rows that may guide choices; may be repeated."),
    ] = None
    test: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Rows that never do; may be repeated.")
    ] = None
    aux: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Unlabelled rows, like those the model will meet."),
    ] = None
    cluster: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="A column that groups rows which aren't independent."),
    ] = None
    attribute: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="What the model mustn't lean on; may be repeated."),
    ] = None
    words: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD...", help="The attribute is whether a row has one of these."),
    ] = None
    word_list: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="Words that shouldn't sway the model: identity, gender, countries, names, or a "
            "file.",
        ),
    ] = None
    positive: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The positive class, or a multi-label model's output."),
    ] = None
    threshold: Annotated[
        float | None,
        typer.Option(metavar="P", help="The probability from which a row counts as positive."),
    ] = None

    def named(self, *, needs_label: bool, group: str | None = None) -> "Named":
        from despur.commands.audit import name_files

        return name_files(**vars(self), group=group, needs_label=needs_label)


def _command_on_rows(command: Callable[..., None]) -> None:
    """Adds a command whose first parameter is `_Rows`. Typer sees their fields in its place."""
    shared = inspect.signature(_Rows).parameters
    _, *others = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def with_rows(**values: Any) -> None:
        command(_Rows(**{name: values.pop(name) for name in shared}), **values)

    keywords = [one.replace(kind=one.KEYWORD_ONLY) for one in (*others, *shared.values())]
    with_rows.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    app.command(cls=_SeveralTexts)(with_rows)


def _check_has_model(model: str | None, **given: object) -> None:
    for name in (name for name, value in given.items() if value and model is None):
        raise InputError(f"--{name.replace('_', '-')} goes with --model")


@_command_on_rows
def audit(
    rows: _Rows,
    model: Annotated[str | None, _MODEL] = None,
    labels: _Labels = None,
    shifted: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Labelled rows on which a shortcut would mislead."),
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the model's audit as a page.")
    ] = None,
    examples: Annotated[
        bool, typer.Option("--examples", help="With --html: quote some rows on the page.")
    ] = False,
    against: Annotated[
        str | None, typer.Option(metavar="MODEL", help="An older model to compare it with.")
    ] = None,
    fail_if_worse: Annotated[
        bool, typer.Option("--fail-if-worse", help="With --against: exit with 1 if a group fell.")
    ] = False,
    fail_under: _Limits = None,
    fail_over: _Limits = None,
    precision: options.Precision = "mixed",
    style: options.TableOrJson = "table",
) -> None:
    """Find the shortcuts in a labelled file, or those that --model uses, with labels or none."""
    _check_has_model(
        model, labels=labels, shifted=shifted, html=html, fail_under=fail_under, fail_over=fail_over
    )
    _check_has_model(model, against=against, threshold=rows.threshold, word_list=rows.word_list)
    if examples and html is None:
        raise InputError("--examples goes with --html; the terminal always shows them")
    if fail_if_worse and against is None:
        raise InputError("--fail-if-worse goes with --against")
    # An audit guesses a label column even beside a word list, which `init` doesn't.
    named = replace(rows, word_list=None).named(needs_label=model is None or fail_if_worse)
    named = replace(named, word_list=rows.word_list, precision=precision)
    for guess in named.guesses:
        tell(guess)
    if model is None:
        _print_data_audit(named, style)
        return

    from despur.commands import audit_model
    from despur.commands.gates import Gate, harms
    from despur.data.tables.reading import TableFile
    from despur.data.tables.writing import check_target, write_text
    from despur.reports.html.summaries import audit_page

    gates = [Gate.parse(text, is_floor=True) for text in fail_under or ()]
    gates += [Gate.parse(text, is_floor=False) for text in fail_over or ()]
    if html is not None:
        if html.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{html}: expected a name that ends in .html")
        check_target(html, table=False)
    second = None if shifted is None else TableFile.from_argument(shifted, rows.encoding)
    model_audit = audit_model.audit_model(named, model, labels or (), second, gates, against)
    _print_model_audit(named, model_audit, style)
    if html is not None:
        files = [rows.file, *(rows.dev or ()), *(rows.test or ()), rows.aux, shifted]
        paths = filter(None, [model, against, *files, rows.word_list])
        write_text(html, [audit_page(model_audit, paths, examples=examples)])
    breaches = [breach for gate in gates if (breach := gate.breach(model_audit))]
    if fail_if_worse:
        breaches += harms(model_audit)
    if breaches:
        tell("\n".join(breaches))
        raise typer.Exit(1)


def _print_data_audit(named: "Named", style: str) -> None:
    from despur.commands.audit import audit
    from despur.reports.tables.audit import audit_text

    findings = audit(named)
    print(json.dumps(asdict(findings), indent=1) if style == "json" else audit_text(findings))


def _print_model_audit(named: "Named", model_audit: "ModelAudit", style: str) -> None:
    from despur.cli.display import console
    from despur.commands import audit_model
    from despur.reports.tables.model_audit import next_step
    from despur.reports.tables.terminal import audit_view

    if style == "json":
        print(json.dumps(audit_model.with_data_audit(named, model_audit), indent=1))
    else:
        console().print(audit_view(model_audit))
        if model_audit.command:
            print(f"{next_step(model_audit)}\n  {printable(model_audit.command)}")


@_command_on_rows
def init(
    rows: _Rows,
    group: _Group = None,
    model: Annotated[str | None, _MODEL] = None,
    labels: _Labels = None,
    hours: _Hours = 4,
    out: Annotated[Path, typer.Option(metavar="JOB", help="The file to write.")] = Path("job.yaml"),
) -> None:
    """Write a commented job for a file, with the arms that its audit advises."""
    from despur.commands import init as starting

    _check_has_model(model, labels=labels, word_list=rows.word_list)
    named = rows.named(needs_label=model is None, group=group)
    starting.init(named, out, hours, tell, model, labels or ())
    print(out)
    job = shlex.quote(f"./{out}" if str(out).startswith("-") else str(out))
    tell(f"Read it, see its cost with `despur run {job} --dry-run`, then run it.")


@_command_on_rows
def repair(
    rows: _Rows,
    model: Annotated[str, _MODEL],
    to: Annotated[Path, typer.Option(metavar="DIR", help="The repaired model's folder.")] = Path(
        "repaired"
    ),
    max_cost: Annotated[
        float | None,
        typer.Option(
            metavar="POINTS",
            help="Percentage of other decisions that may change. By default 2.",
        ),
    ] = None,
    labels: _Labels = None,
    group: _Group = None,
    hours: _Hours = 4,
    out: options.Out = None,
    address: options.Address = None,
    in_process: options.InProcess = False,
) -> None:
    """Audit a classifier, search for a repair, and write the model if the repair is proved.

    It needs no labels. Running it again resumes its study. If it writes no model, it exits with 1.
    """
    from despur.cli.display import Progress
    from despur.commands import repair as repairing

    named = rows.named(needs_label=False, group=group)
    asked = repairing.Options(
        model=model,
        to=to,
        out=repairing.study_folder(to, out),
        labels=labels or (),
        hours=hours,
        max_cost=max_cost,
        address=address,
        in_process=in_process,
    )
    try:
        repaired = repairing.repair(named, asked, Progress, tell)
    except KeyboardInterrupt:
        tell(f"Interrupted. Finished runs are kept in {asked.out}. To resume, run the same again.")
        raise typer.Exit(130) from None
    print("\n".join(map(printable, repaired.answer.splitlines())))
    for what, path in (
        ("model", repaired.model),
        ("report", repaired.report),
        ("study", repaired.study),
    ):
        if path is not None:
            tell(f"The {what} is in {path}.")
    if repaired.model is None:
        raise typer.Exit(1)


@app.command(cls=_SeveralTexts)
def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model's folder or hub name.")],
    file: _File,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .csv, .jsonl or .parquet; else CSV is printed."),
    ] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN...", help="The text column, or two; by default the model's."),
    ] = None,
    encoding: options.Encoding = None,
    precision: options.Precision = "fp32",
) -> None:
    """Write a file's rows again, with each one's prediction and probabilities."""
    from despur.commands import predict as predicting

    try:
        predicting.predict(model, file, out, text or (), tell, encoding, precision)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would flush to it again at exit.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        raise typer.Exit(_PIPE_CLOSED) from None


@app.command()
def score(
    task: Annotated[str, typer.Argument(metavar="TASK", help="One of `despur list tasks`.")],
    predictions: Annotated[
        Path,
        typer.Argument(
            metavar="PREDICTIONS",
            help="A table with the column `prediction`, such as `despur predict` writes.",
        ),
    ],
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="The task's split; `test` by default.")
    ] = None,
    gold: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The right answers, in place of a split.")
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The answers' column in --gold, if it isn't `label`."),
    ] = None,
    data: options.Data = None,
    encoding: options.Encoding = None,
    style: options.Format = "table",
) -> None:
    """Score predictions that were made anywhere, with a task's metrics."""
    from despur.commands import score as scoring
    from despur.reports.tables.scores import written

    scores = scoring.score(
        task, predictions, split=split, gold=gold, label=label, data=data, encoding=encoding
    )
    against = gold.name if gold else f"the split {split or 'test'} of {task}"
    title = f"{predictions.name}, against {against}"
    print(written(title, scores.metrics, style), end="")
    for note in scores.notes:
        typer.echo(note, err=True)
