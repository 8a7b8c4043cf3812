"""The commands for a study that lives on a cluster's head, reached through Ray's Jobs API."""

import shlex
from typing import Annotated

import typer

from despur.cli import options
from despur.errors import tell

app = typer.Typer()

_FORWARDED = "http://127.0.0.1:8265"

Address = Annotated[
    str,
    typer.Option(metavar="URL", help="The cluster's dashboard; `ray dashboard` forwards it here."),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The submitted job's `name`.")]


@app.command()
def submit(
    job: options.Job,
    address: Address = _FORWARDED,
    data: options.Data = None,
    mirror: options.Mirror = None,
    overrides: options.Overrides = None,
    retry_failed: options.RetryFailed = False,
) -> None:
    """Hand a job to a cluster, where it outlives this command. Submitting it again resumes it."""
    from despur.commands import submit as submitting
    from despur.config.job_file import find_job, read_job

    parsed = read_job(find_job(job), overrides or ())
    submitting.submit(parsed, address, tell, data=data, mirror=mirror, retry_failed=retry_failed)
    print(parsed.name)
    tell(f"Submitted. To see how it goes:\n  {_command('follow', parsed.name, address)}")


@app.command()
def follow(name: Name, address: Address = _FORWARDED) -> None:
    """Show a submitted study's output until it ends, and exit as it did. Ctrl-C leaves it be."""
    from despur.commands import submitted

    try:
        status = submitted.follow(name, address, lambda text: print(text, end="", flush=True))
    except KeyboardInterrupt:
        tell(f"The study goes on. To stop it:\n  {_command('stop', name, address)}")
        raise typer.Exit(130) from None
    if status == 130:
        tell("The study was stopped. Submit its job again to resume it.")
    elif status == 0:
        tell(f"To bring the study here:\n  {_command('fetch', name, address)}")
    raise typer.Exit(status)


@app.command()
def stop(name: Name, address: Address = _FORWARDED) -> None:
    """Stop a submitted study. Its finished runs and its checkpoints stay on the head."""
    from despur.commands import submitted

    if submitted.stop(name, address):
        tell("Stopped. Submit its job again to resume it.")
    else:
        tell("The study had already ended.")


@app.command()
def fetch(
    source: Annotated[
        str, typer.Argument(metavar="NAME|URI", help="A submitted job's `name`, or a mirror.")
    ],
    out: options.Out = None,
    address: Address = _FORWARDED,
) -> None:
    """Copy a study here from the head or from its mirror, even while it runs."""
    from despur.commands import fetch as fetching

    print(fetching.fetch(source, out, address))


def _command(verb: str, name: str, address: str) -> str:
    where = [] if address == _FORWARDED else ["--address", address]
    return shlex.join(["despur", verb, *where, *(["--"] if name.startswith("-") else []), name])
