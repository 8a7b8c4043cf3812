"""The `despur` command. Exit status: 0 done, 1 runs failed, 2 bad input, 130 interrupted."""

import atexit
import errno
import gc
import io
import os
import sys
import threading
from typing import Annotated

import typer

from despur import __version__
from despur.cli import analysing, own_files, reading, submitting, training
from despur.cli.options import NoRepeats
from despur.errors import InputError, StudyError

app = typer.Typer(
    cls=NoRepeats,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (own_files, training, reading, analysing, submitting):
    app.add_typer(module.app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"despur {__version__}")
        raise typer.Exit


@app.callback()
def _despur(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Which debiasing method stops a model using a shortcut, at what cost, beyond seed noise?"""


def main() -> None:
    # Importing torch, transformers and Ray otherwise spends seconds in the garbage collector.
    gc.set_threshold(100_000)
    # Collecting once more at exit would take a sixth of a reading command's time.
    atexit.register(gc.freeze)
    try:
        _main()
    except SystemExit as leaving:
        # At exit pyarrow waits for an upload under way: for minutes, if the bucket doesn't answer.
        if any(thread.name == "mirror" for thread in threading.enumerate()):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(int(leaving.code or 0))
        raise


def _main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A locale that lacks a character of a table mustn't cost the whole table.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="despur")
    except (InputError, StudyError) as error:
        print(f"despur: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        print(f"despur: {error}", file=sys.stderr)
        sys.exit(1 if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO) else 2)
