"""The commands that say what despur offers."""

import json
from typing import Annotated, Literal

import typer

from despur import catalogue

app = typer.Typer()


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
