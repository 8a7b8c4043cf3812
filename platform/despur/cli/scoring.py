"""The command that scores predictions made anywhere."""

from pathlib import Path
from typing import Annotated

import typer

from despur.cli import options

app = typer.Typer()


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
