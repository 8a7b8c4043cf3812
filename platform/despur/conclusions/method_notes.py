"""The notes that say how a study's figures and verdicts were made."""

from collections.abc import Sequence

from despur.conclusions.verdicts import HARM, HEADLINE, OTHERS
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
    found = [
        f"Winners were chosen by {manifest.chosen_by}, as a mean over {len(manifest.seeds)} "
        f"seed(s). {source}"
        if manifest.seeds
        else f"The job fixes each arm's config, and each ran {count} seed(s)."
    ]
    if headline and comparisons and first:
        found.append(
            f"Better and worse need p < {HEADLINE}, both in their own row and on the headline, "
            f"{headline}. It is corrected for {comparisons} comparison(s) by Holm's method, and "
            f"for adding seeds. Without the headline, a loss of ordinary accuracy needs p < "
            f"{HARM}, and any other row p < {OTHERS} after correcting for every metric too. Looks "
            "better and looks worse mean only that the interval leaves out zero."
        )
        found.append("A collapse that is rare could have been missed with so few seeds.")
    declared = list(map(manifest.metric, names))
    if any(metric.direction == "zero" for metric in declared):
        found.append(
            "For a gap or a bias, nearer zero is better, and a difference is that of the runs' "
            "distances from zero."
        )
    if lower := [metric.name for metric in declared if metric.direction == "lower"]:
        found.append(f"Lower is better for {', '.join(lower)}.")
    if baseline != manifest.baseline:
        found.append(
            f"{baseline} stands in for {manifest.baseline}. Any arm could have been picked for "
            "that, so the tests are corrected for every pair of arms."
        )
    return found
