"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Job = Annotated[str, typer.Argument(metavar="JOB", help="A job file, or a shipped job's name.")]
Study = Annotated[Path, typer.Argument(metavar="STUDY", help="The folder that `run` filled.")]
Data = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        envvar="DESPUR_DATA",
        help="A folder of data sets in their official formats; else a study's own, or the hub.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the job; may be repeated."),
]
RetryFailed = Annotated[
    bool, typer.Option("--retry-failed", help="Train the runs that failed again.")
]
Mirror = Annotated[
    str | None,
    typer.Option(
        metavar="URI",
        help="Keep a copy of the study here, such as s3://BUCKET/FOLDER, and resume from it.",
    ),
]
