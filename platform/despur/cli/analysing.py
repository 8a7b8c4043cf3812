"""The commands that analyse a study, and its report."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

from despur.cli import options
from despur.errors import InputError, tell
from despur.reports.tables.formats import one_line

if TYPE_CHECKING:
    from despur.reports.analyses.stored import Analysis
    from despur.storage.store import Store

app = typer.Typer()
analyse = typer.Typer(cls=options.NoRepeats, no_args_is_help=True, rich_markup_mode=None)
app.add_typer(analyse, name="analyse", help="Analyse a study, into data and a figure.")

Arms = Annotated[
    list[str] | None, typer.Option("--arm", metavar="NAME", help="Only this arm; may be repeated.")
]
Metrics = Annotated[
    list[str] | None,
    typer.Option("--metric", metavar="SPLIT/METRIC", help="What to draw; may be repeated."),
]


@app.command()
def report(
    study: options.Study,
    figures: Annotated[
        bool, typer.Option("--figures", help="Also save each figure as SVG and PDF.")
    ] = False,
    examples: Annotated[
        bool, typer.Option("--examples", help="Quote rows, and show paths and error messages.")
    ] = False,
) -> None:
    """Write STUDY/report.html, one page that works offline, mid-study too."""
    store = options.open_study(study)
    from despur.reports.html.document import FIGURES, write_report

    print(write_report(store, figures=figures, examples=examples))
    if figures:
        print(study / FIGURES)


@analyse.command()
def sensitivity(
    study: options.Study,
    settings: Annotated[
        list[str] | None,
        typer.Option("--setting", metavar="KEY", help="Only this setting; may be repeated."),
    ] = None,
    metrics: Metrics = None,
    arms: Arms = None,
    oracle: Annotated[
        bool, typer.Option("--oracle", help="Allow test splits, and label the result so.")
    ] = False,
) -> None:
    """How the search's metric moves with each varied setting."""
    store = options.open_study(study)
    from despur.commands.analyse import analyse_sensitivity

    _write(store, analyse_sensitivity(store, arms or (), settings or (), metrics or (), oracle))


@analyse.command()
def covariance(
    study: options.Study,
    retrain: Annotated[
        int,
        typer.Option(
            min=0, metavar="N", help="Seeds of the baseline to train again, if it didn't log this."
        ),
    ] = 1,
    data: options.Data = None,
) -> None:
    """The features' cross-covariance over training, beside the baseline's."""
    store = options.open_study(study)
    from despur.commands.analyse import analyse_covariance

    _write(store, analyse_covariance(store, retrain, data, tell))


@analyse.command()
def curve(
    study: options.Study,
    metrics: Metrics = None,
    across: Annotated[
        str | None, typer.Option(metavar="KEY", help="By default the first numeric condition.")
    ] = None,
) -> None:
    """The winners across a numeric condition, such as the leak rate."""
    store = options.open_study(study)
    from despur.commands.analyse import analyse_curve

    _write(store, analyse_curve(store, across, metrics or ()))


@analyse.command()
def surrogate(
    study: options.Study,
    split: Annotated[str | None, typer.Option(metavar="NAME", help="By default `test`.")] = None,
    words: Annotated[
        list[str] | None,
        typer.Option(
            "--word", metavar="WORD", help="In place of the negation words; may be repeated."
        ),
    ] = None,
    tokens: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="How many of the commonest.")
    ] = 2000,
    ridge: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="X", help="The penalty; 0 is least squares. By default cross-validated."
        ),
    ] = None,
    arms: Arms = None,
    data: options.Data = None,
) -> None:
    """Regress each winner's logits on the tokens of each text."""
    if ridge is not None and not math.isfinite(ridge):
        raise InputError(f"--ridge {ridge}: expected a finite number")
    store = options.open_study(study)
    from despur.commands.explain import analyse_surrogate

    analysis = analyse_surrogate(
        store,
        arms or (),
        split,
        words=words or (),
        tokens=tokens,
        ridge=ridge,
        data=data,
        tell=tell,
    )
    _write(store, analysis)


@analyse.command()
def saliency(
    study: options.Study,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default the one that chose the winners.")
    ] = None,
    rows: Annotated[
        list[int] | None,
        typer.Option("--row", metavar="N", help="Counted from 1; may be repeated. By default 1-3."),
    ] = None,
    arms: Arms = None,
    data: options.Data = None,
) -> None:
    """Each token's saliency in some rows, and which tokens purification keeps."""
    store = options.open_study(study)
    from despur.commands.explain import analyse_saliency

    _write(store, analyse_saliency(store, arms or (), split, rows=rows or (), data=data, tell=tell))


@analyse.command()
def occupations(study: options.Study) -> None:
    """Each arm's gender bias for 40 occupations, in a coreference study."""
    store = options.open_study(study)
    from despur.commands.analyse import analyse_occupations

    _write(store, analyse_occupations(store))


def _write(store: "Store", analysis: "Analysis") -> None:
    from despur.reports.analyses.stored import write_analysis

    paths = write_analysis(store, analysis)
    for note in analysis.notes:
        print(one_line(note))
    print(*paths, sep="\n")
