"""The commands that only read. None of them imports torch or Ray."""

import json
import os
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from despur import catalogue
from despur.cli import options
from despur.errors import InputError
from despur.reports.tables.formats import as_json, one_line

if TYPE_CHECKING:
    from despur.storage.store import Store

app = typer.Typer()


@app.command()
def status(study: options.Study) -> None:
    """Show a study's progress, its failures with their causes, and the time left."""
    from despur.cli.display import console
    from despur.conclusions.status import current_status
    from despur.reports.tables.status import progress_line
    from despur.reports.tables.terminal import status_view

    store = options.open_study(study)
    study_status = current_status(store)
    if store.folder.has_driver():
        state = "running"
    else:
        state = "complete" if study_status.complete else "stopped; `despur run STUDY` resumes it"
    out = console()
    out.print(
        f"{study_status.name}: {progress_line(study_status)} ({state})", status_view(study_status)
    )
    for name in store.damaged:
        out.print(f"{name} is damaged; `despur run STUDY` replaces it.")


@app.command()
def results(
    study: options.Study,
    style: options.Format = "table",
    detail: Annotated[
        bool,
        typer.Option("--detail", help="Add every metric, the tests, and what the searches show."),
    ] = False,
    against: Annotated[
        str | None,
        typer.Option(metavar="ARM", help="Compare with this arm, in place of the baseline."),
    ] = None,
    oracle: Annotated[
        str | None,
        typer.Option(
            metavar="SPLIT/METRIC",
            help="Show how much choosing on this test metric would have flattered each arm.",
        ),
    ] = None,
) -> None:
    """Compare each arm's winner with the baseline's, and give the study's answer."""
    from despur.cli.display import console
    from despur.conclusions.comparison import compare
    from despur.reports.tables import comparison_table
    from despur.reports.tables.terminal import comparison_view

    store = options.open_study(study)
    if oracle is not None:
        if against is not None:
            raise InputError("--oracle compares no arms, so it doesn't go with --against")
        _oracle(store, oracle, style, detail)
        return
    brief = style == "table" and not detail
    comparison = compare(store, detail=detail or style == "json", brief=brief, against=against)
    if style == "table":
        console().print(comparison_view(comparison, detail=detail))
    elif style == "json":
        print(comparison_table.to_json(comparison), end="")
    elif style == "csv":
        print(comparison_table.to_csv(comparison), end="")
        lines = [*comparison_table.notes(comparison), comparison.answer]
        typer.echo("\n".join(map(one_line, lines)), err=True)
    else:
        write = comparison_table.to_markdown if style == "markdown" else comparison_table.to_latex
        print(write(comparison, detail=detail), end="")


def _oracle(store: "Store", name: str, style: str, detail: bool) -> None:
    from despur.cli.display import console
    from despur.conclusions.oracle import oracle
    from despur.reports.tables import oracle as formats
    from despur.reports.tables.terminal import oracle_view

    view = oracle(store, name)
    if style == "table":
        console().print(oracle_view(view, detail=detail))
    elif style == "json":
        print(as_json(view), end="")
    elif style == "csv":
        print(formats.to_csv(view), end="")
        typer.echo("\n".join(map(one_line, [view.warning, *view.notes])), err=True)
    else:
        write = formats.to_markdown if style == "markdown" else formats.to_latex
        print(write(view, detail=detail), end="")


@app.command()
def board(
    study: options.Study,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default the first free from 6006.")
    ] = None,
) -> None:
    """Open TensorBoard on a study, on loopback."""
    logs = options.open_study(study).folder.path.resolve() / "tensorboard"
    if not logs.is_dir():
        raise InputError(f"{logs}: no such folder; `despur run STUDY` rebuilds it")
    arguments = ["--logdir", str(logs), "--host", "127.0.0.1"]
    if port is not None:
        arguments += ["--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "tensorboard.main", *arguments])


@app.command("list")
def list_shipped(
    kind: Annotated[
        Literal["jobs", "methods", "spaces", "tasks", "terms"] | None, typer.Argument()
    ] = None,
) -> None:
    """List the shipped jobs, methods, spaces, tasks and terms."""
    listed = {
        "jobs": {n: catalogue.summary(p) for n, p in catalogue.shipped("jobs").items()},
        "methods": {n: catalogue.summary(p) for n, p in catalogue.shipped("methods").items()},
        "spaces": {n: catalogue.summary(p) for n, p in catalogue.shipped("search_spaces").items()},
        "tasks": catalogue.components("tasks"),
        "terms": catalogue.components("terms"),
    }
    for title, entries in listed.items():
        if kind is None:
            print(f"{title}:")
        if kind in (None, title):
            for name, summary in entries.items():
                print(f"{'' if kind else '  '}{name:<{max(map(len, entries))}}  {summary}")


@app.command()
def schema() -> None:
    """Print a JSON Schema of job files, from which an editor completes their keys."""
    from despur.config.schema import job_schema

    print(json.dumps(job_schema(), indent=1))
