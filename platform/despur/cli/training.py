"""The commands that train. Each imports what it needs when called, so the others start fast."""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from despur.cli import options
from despur.errors import tell

if TYPE_CHECKING:
    from despur.storage.store import Store

app = typer.Typer()


@app.command()
def run(
    job: options.Job,
    out: options.Out = None,
    data: options.Data = None,
    address: options.Address = None,
    in_process: options.InProcess = False,
    mirror: options.Mirror = None,
    mlflow: Annotated[
        str | None,
        typer.Option(metavar="URI", help="Also log the study to the MLflow server here."),
    ] = None,
    overrides: options.Overrides = None,
    retry_failed: options.RetryFailed = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only check the job and estimate its cost.")
    ] = False,
) -> None:
    """Run a job's study. Running it again into the same folder resumes or extends it.

    JOB may also be a study's folder, which goes on with the job that it stores.
    """
    from despur.cli.display import Progress
    from despur.commands import run as running

    parsed, out, data = running.locate(job, overrides or (), out, data)
    if dry_run:
        from despur.commands.plan import plan

        print(plan(running.as_resumed(parsed, out), data, out, in_process=in_process))
        return
    try:
        with Progress() as progress:
            store = running.run(
                parsed,
                out,
                progress,
                data=data,
                address=address,
                mirror=mirror,
                mlflow=mlflow,
                retry_failed=retry_failed,
                in_process=in_process,
            )
    except KeyboardInterrupt:
        command = shlex.join(["despur", *sys.argv[1:]])
        tell(f"Interrupted. Finished runs are kept in {out}. To resume, run again:\n  {command}")
        raise typer.Exit(130) from None
    _conclude(store)


def _conclude(store: "Store") -> None:
    from despur.cli.display import console
    from despur.conclusions.comparison import compare
    from despur.conclusions.status import study_status
    from despur.reports.tables.status import failure_lines
    from despur.reports.tables.terminal import comparison_view

    console().print(comparison_view(compare(store, brief=True), detail=False))
    status = study_status(store)
    for line in failure_lines(status):
        tell(line)
    tell(f"The study is in {store.folder.path}.")
    if store.manifest.job.task["name"] == "planted":
        tell(
            "That shortcut was planted. For a real one, run `despur run small/stormfront --data "
            "DIR`, or begin from your own rows with `despur audit FILE --model MODEL`."
        )
    if status.failed:
        if status.can_retry:
            tell("Some runs failed. Once the cause is mended, --retry-failed trains them again.")
        else:
            tell("An arm has no winner, since each of its configs diverged or was stopped.")
        raise typer.Exit(1)


@app.command()
def train(
    config: Annotated[
        Path, typer.Argument(metavar="CONFIG", help="A config file, such as `export` writes.")
    ],
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The run's seed.")] = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write metrics.json and model/ here.")
    ] = None,
    data: options.Data = None,
    style: options.TableOrJson = "table",
) -> None:
    """Train one config with one seed, without Ray."""
    from despur.commands import train as training

    record = training.train(config, seed, out, data, tell)
    if style == "json":
        print(json.dumps(training.summary(record), indent=1))
        return
    metrics = training.flat_metrics(record)
    for name, value in metrics.items():
        print(f"{name:<{max(map(len, metrics))}}  {value:.6f}")


@app.command()
def export(
    study: options.Study,
    to: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder for each winner.")],
    arm: Annotated[str | None, typer.Option(metavar="NAME", help="Only this arm.")] = None,
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", help="This seed's run, even if it collapsed; else dev's best."),
    ] = None,
    data: options.Data = None,
) -> None:
    """Write each winner's config.yaml and its model/, which transformers loads."""
    from despur.commands import export as exporting

    for folder in exporting.export(study, to, arm, data, tell, seed):
        print(folder)
