"""Reads a job's `arms`. An arm's space adds to the job's, which adds to its method's."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from despur import catalogue
from despur.config.job import Arm, sections
from despur.config.method_file import read_method
from despur.config.parsing import check_name, mapping, parse
from despur.config.space_file import SpaceEntry, build_space, read_entries, read_start, widened_for
from despur.config.yaml_files import Document
from despur.models.pretrained import ModelSettings
from despur.settings import Settings, setting
from despur.training.config import TrainSettings


@dataclass(frozen=True, kw_only=True)
class ArmKeys(Settings):
    method: Any = setting(None, "Each term's settings, by its name.")
    space: Any = setting(None, "The settings to vary in this arm.")
    budget: float = setting(1.0, "This arm's budget, as a multiple of the search's.", gt=0, le=1000)
    start: Any = setting(None, "A list of configs to try after the defaults.")


def read_arms(
    data: object,
    job_space: object,
    model: ModelSettings,
    train: TrainSettings,
    document: Document,
    folder: Path,
) -> tuple[Arm, ...]:
    listed = mapping(data, document, ("arms",), "{baseline: {}}")
    if not listed:
        raise document.error(("arms",), "a job needs at least one arm, such as `baseline: {}`")
    shared = read_entries(job_space, document, ("space",), folder)
    arms: list[Arm] = []
    for name, written in listed.items():
        key = ("arms", name)
        check_name(name, document, key)
        if any(arm.name.casefold() == name.casefold() for arm in arms):
            raise document.error(key, "another arm has this name, but for its letter case")
        arms.append(_read_arm(name, written, shared, model, train, document, folder))

    used = {prefix for arm in arms for prefix in sections(model, train, arm.method)}
    for name, entry in shared.items():
        if name.rpartition(".")[0] not in used:
            raise entry.error("no arm's method has this term")
        if not any(name in arm.space for arm in arms):
            raise entry.error("its `when` holds in no arm")
    return tuple(arms)


def _read_arm(
    name: str,
    data: object,
    shared: Mapping[str, SpaceEntry],
    model: ModelSettings,
    train: TrainSettings,
    document: Document,
    folder: Path,
) -> Arm:
    key = ("arms", name)
    keys = parse(ArmKeys, data, document, key)
    method, entries = read_method(keys.method, document, (*key, "method"), folder)
    parts = sections(model, train, method)
    # The job's space varies a term's settings in the arms that have the term.
    absent = {f"method.{term}" for term in catalogue.components("terms")} - set(parts)
    entries |= {k: entry for k, entry in shared.items() if k.rpartition(".")[0] not in absent}
    entries |= read_entries(keys.space, document, (*key, "space"), folder)
    space = build_space(widened_for(keys.start, entries), parts, name)
    start = read_start(keys.start, space, document, (*key, "start"), folder)
    shipped = frozenset(k for k in space if entries[k].shipped)
    return Arm(name, method, space, keys.budget, start, shipped)
