"""The notes that say how a study's figures and verdicts were made."""

from collections.abc import Sequence

from despur.conclusions.search_review import how_chosen
from despur.conclusions.verdicts import GAIN, LOSS, OTHERS
from despur.storage.manifest import Manifest


def notes(
    manifest: Manifest, baseline: str, headline: str | None, comparisons: int, names: Sequence[str]
) -> list[str]:
    first, *later = manifest.seed_counts
    count = f"{first} to {later[-1]}" if later else str(first)
    source = (
        f"The figures are from {count} fresh seed(s) that the search never used. Differences are "
        "paired by seed and by row."
        if first
        else "UNCONFIRMED: the figures are from the winners' own search runs, and so are biased "
        "upward."
    )
    said = [
        f"{how_chosen(manifest)} {source}"
        if manifest.seeds
        else f"The job fixes each arm's config, and each ran {count} seed(s)."
    ]
    if headline and comparisons and first:
        sides = f"better needs a one-sided p < {GAIN} and worse one < {LOSS}"
        if baseline != manifest.baseline:
            sides = f"a claim needs p < {GAIN}"
        said.append(
            f"On the headline, {headline}, {sides}. Each p is corrected for {comparisons} "
            "comparison(s) by a weighted form of Holm's method, and for adding seeds. After a "
            f"claim there, another row needs p < {GAIN}. Without one, a loss of ordinary accuracy "
            f"needs p < {2 * LOSS}, and any other row p < {OTHERS} after correcting for every "
            "metric too. Looks better and looks worse mean only that the interval leaves out zero."
        )
        said.append("A collapse that is rare could have been missed with so few seeds.")
    declared = list(map(manifest.metric, names))
    if any(metric.direction == "zero" for metric in declared):
        said.append(
            "For a gap or a bias, nearer zero is better, and a difference is that of the runs' "
            "distances from zero."
        )
    if lower := [metric.name for metric in declared if metric.direction == "lower"]:
        said.append(f"Lower is better for {', '.join(lower)}.")
    if baseline != manifest.baseline:
        said.append(
            f"{baseline} stands in for {manifest.baseline}. Any arm could have been picked for "
            "that, so the tests are corrected for every pair of arms."
        )
    return said
