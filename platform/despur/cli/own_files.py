"""The commands for a user's own files."""

import json
import os
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from despur.cli import options
from despur.cli.messages import tell

app = typer.Typer()

# As a shell reports a program that SIGPIPE ended.
_PIPE_CLOSED = 141


class _SeveralTexts(TyperCommand):
    """Reads `--text a b` as `--text a --text b`, and `--words` likewise.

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
            elif option in ("--text", "--words"):
                further[i] = option
            else:
                lacking -= 1
        values = list(further)[: max(0, len(further) - max(0, lacking))]
        spelt = [f"{further[i]}={word}" if i in values else word for i, word in enumerate(args)]
        return super().parse_args(ctx, spelt)


_File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A table of rows. BOOK.xlsx#SHEET names a sheet.")
]
_Text = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN...", help="The text column, or two. Guessed if it is plain."),
]
_Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The label column. Guessed if it is plain.")
]
_Dev = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Rows that may guide choices; may be repeated."),
]
_Test = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Rows that never do; may be repeated.")
]
_Aux = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Unlabelled rows, like those the model will meet."),
]
_Cluster = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="A column that groups rows which aren't independent."),
]
_Attribute = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="What the model mustn't lean on, such as an identity."),
]
_Words = Annotated[
    list[str] | None,
    typer.Option(metavar="WORD...", help="The attribute is whether a row has one of these."),
]


@app.command(cls=_SeveralTexts)
def audit(
    file: _File,
    text: _Text = None,
    label: _Label = None,
    dev: _Dev = None,
    test: _Test = None,
    aux: _Aux = None,
    cluster: _Cluster = None,
    attribute: _Attribute = None,
    words: _Words = None,
    style: options.TableOrJson = "table",
) -> None:
    """Find the shortcuts in a labelled file, and the methods that fit them."""
    from despur.commands import audit as auditing
    from despur.reports.tables.audit import audit_text

    named = auditing.name_files(
        file,
        text or (),
        label,
        dev=dev or (),
        test=test or (),
        aux=aux,
        cluster=cluster,
        attribute=attribute,
        words=words or (),
    )
    for guess in named.guesses:
        tell(guess)
    found = auditing.audit(named)
    print(json.dumps(asdict(found), indent=1) if style == "json" else audit_text(found))


@app.command(cls=_SeveralTexts)
def init(
    file: _File,
    text: _Text = None,
    label: _Label = None,
    dev: _Dev = None,
    test: _Test = None,
    aux: _Aux = None,
    cluster: _Cluster = None,
    attribute: _Attribute = None,
    words: _Words = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A column for worst-group accuracy.")
    ] = None,
    hours: Annotated[
        float,
        typer.Option(min=0, help="The time that the study may take here; it sizes the model."),
    ] = 4,
    out: Annotated[Path, typer.Option(metavar="JOB", help="The file to write.")] = Path("job.yaml"),
) -> None:
    """Write a commented job for a labelled file, with the arms that its audit advises."""
    from despur.commands import init as starting
    from despur.commands.audit import name_files

    named = name_files(
        file,
        text or (),
        label,
        dev=dev or (),
        test=test or (),
        aux=aux,
        cluster=cluster,
        group=group,
        attribute=attribute,
        words=words or (),
    )
    starting.init(named, out, hours, tell)
    print(out)
    job = shlex.quote(f"./{out}" if str(out).startswith("-") else str(out))
    tell(f"Read it, see its cost with `despur run {job} --dry-run`, then run it.")


@app.command(cls=_SeveralTexts)
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `export` wrote.")],
    file: _File,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A .csv, .jsonl or .parquet; else CSV is printed."),
    ] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN...", help="The text column, or two; by default the model's."),
    ] = None,
) -> None:
    """Write a file's rows again, with each one's prediction and probabilities."""
    from despur.commands import predict as predicting

    try:
        predicting.predict(model, file, out, text or (), tell)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would flush to it again at exit.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        raise typer.Exit(_PIPE_CLOSED) from None
