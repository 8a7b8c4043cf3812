"""The job, the commands, and what the data, the model and the libraries were."""

from collections.abc import Sequence

from despur.config.yaml_files import dump_yaml
from despur.reports.html.parts import Code, Folded, Notes, Part, Section, Study, Text
from despur.reports.tables.formats import TextTable
from despur.storage.manifest import ConditionFacts


def section(study: Study) -> Section:
    manifest = study.store.manifest
    data = " --data DATA" if manifest.data else ""
    commands = f"despur run job.yaml --out again{data}\ndespur report again"
    lead = (
        "Save the job below as job.yaml. It has every default written out. With the same data, "
        "model and versions, on the same kind of device, it gives the same results."
    )
    lead += " DATA is your folder of the official data sets." if manifest.data else ""
    if manifest.search.hours:
        lead += " Its budget is in hours, though, so its searches may end elsewhere."
    if any(condition.looks > 1 for condition in study.comparison.conditions):
        lead += " This study was extended, though, and a new one confirms on other seeds."
    facts = [f"{name} has the fingerprint {value}." for name, value in manifest.models.items()]
    facts.append(
        ", ".join(f"{name} {version}" for name, version in manifest.versions.items()) + "."
    )
    document = manifest.job.document()
    if study.redaction and (shared := study.redaction.settings(document)) != document:
        lead += " It names files and models without their folders, so put them beside it."
        document = shared
    job = Folded("The job", [Code(dump_yaml(document), "job.yaml")])
    parts: list[Part] = [Text(lead), Code(commands), job, _data(manifest.conditions), Notes(facts)]
    return Section("reproduce", "How to reproduce it", parts)


def _data(conditions: Sequence[ConditionFacts]) -> TextTable:
    """A split that is the same in all conditions is listed once."""
    header, rows = ["split", "role", "rows", "fingerprint"], []
    if len(conditions) > 1:
        header.append("condition")
    for condition in conditions:
        for name, split in condition.splits.items():
            differs = any(other.splits.get(name) != split for other in conditions)
            where = condition.name if differs else "all"
            rows.append(
                (name, split.role, f"{split.rows:,}", split.fingerprint, where)[: len(header)]
            )
    return TextTable("The data", header, list(dict.fromkeys(rows)), range(2, 3))
