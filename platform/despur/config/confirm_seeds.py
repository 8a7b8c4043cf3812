"""A job's `confirm_seeds`: a number, or `auto`."""

from typing import Literal

ConfirmSeeds = int | Literal["auto"]

AUTO = (5, 8, 11, 15)


def seed_counts(given: ConfirmSeeds) -> tuple[int, ...]:
    """How many seeds an arm has at each test. Only arms that are still open go on to the next."""
    return AUTO if given == "auto" else (given,)
