"""The arguments that several commands share, and the rule for all options."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from despur.errors import InputError, tell
from despur.reports.tables.formats import Style

if TYPE_CHECKING:
    from despur.storage.store import Store


class NoRepeats(TyperGroup):
    """Refuses an option that takes one value and is given several. Typer would keep the last."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not isinstance(command, TyperGroup):
            command_context = command.context_class(command, ctx, name, resilient_parsing=True)
            values, _, given = command.make_parser(command_context).parse_args(list(rest))
            for option, times in Counter(given).items():
                if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                    raise InputError(f"{option.opts[0]} takes one value, and is given {times}")
            keys = Counter(text.partition("=")[0].strip() for text in values.get("overrides", ()))
            for key in (key for key, times in keys.items() if times > 1):
                tell(f"--set gives {key} more than once, and the last one counts.")
        return name, command, rest


Job = Annotated[str, typer.Argument(metavar="JOB", help="A job file, or a shipped job's name.")]
Study = Annotated[Path, typer.Argument(metavar="STUDY", help="The folder that `run` filled.")]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Of text files, such as windows-1250; detected by default."),
]
Precision = Annotated[
    Literal["fp32", "mixed", "bf16"],
    typer.Option(help="`mixed` is bf16 where that is faster, and makes fp32's decisions."),
]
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
Format = Annotated[Style, typer.Option("--format")]
TableOrJson = Annotated[Literal["table", "json"], typer.Option("--format")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The study folder; studies/NAME by default.")
]
Address = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="A running Ray cluster's head, or `auto`.")
]
InProcess = Annotated[
    bool, typer.Option("--in-process", help="Train one run at a time here, without Ray.")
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


def open_study(study: Path) -> "Store":
    """Before the slow imports, so that a wrong folder is refused at once."""
    from despur.storage.store import Store

    return Store.open(study)
