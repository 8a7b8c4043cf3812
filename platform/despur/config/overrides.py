"""Applies `--set KEY=VALUE` to a job's document. The value `null` removes a key."""

from despur.config.yaml_files import Document, parse_yaml
from despur.errors import InputError, suggest

_RANGE_KEYS = ("low", "high", "log", "step", "values", "when")


def override(document: Document, assignment: str) -> None:
    place = f"--set {assignment}"
    name, _, text = assignment.partition("=")
    key = _split(name.strip(), document.data)
    if not text.strip() or not all(key):
        raise InputError(f"{place}: expected KEY=VALUE, such as train.lr=1e-4")
    value = parse_yaml(text, place).data
    if value is None and text.strip().lower() not in ("null", "~"):
        raise InputError(f"{place}: YAML reads no value in this; put it in quotation marks")
    _check_arm(document, key, value, place)

    # Each mapping on the way is copied, since a YAML alias may share it with another key.
    node = document.data = dict(document.data)
    for depth, part in enumerate(key[:-1], 1):
        child = node.get(part) or {}
        if (part == "space" or (part == "method" and depth == 3)) and not isinstance(child, dict):
            # A name or a list of them gains a mapping at its end, which overrides them.
            earlier = child if isinstance(child, list) else [child]
            node[part] = [*earlier, {}]
            node = node[part][-1]
            document.places[*key[:depth], len(earlier)] = place
            continue
        if not isinstance(child, dict):
            raise InputError(f"{place}: {'.'.join(key[:depth])} holds no keys")
        document.places.setdefault(key[:depth], place)
        node[part] = node = dict(child)
    if value is None and key[-1] in node:
        del node[key[-1]]
    elif value is None and key[-2:-1] == ("method",):
        raise InputError(f"{place}: the method has no term {key[-1]!r} to remove")
    else:
        node[key[-1]] = value
    document.places = {k: v for k, v in document.places.items() if k[: len(key)] != key}
    document.places[key] = place


def _check_arm(document: Document, key: tuple[str, ...], value: object, place: str) -> None:
    """A misspelt arm would otherwise be added, and trained."""
    arms = document.data.get("arms")
    changes_an_arm = key[0] == "arms" and (len(key) > 2 or (len(key) == 2 and value is None))
    if changes_an_arm and isinstance(arms, dict) and key[1] not in arms:
        raise InputError(
            f"{place}: no arm {key[1]!r}; {suggest(key[1], arms)} "
            "(to add one, use --set 'arms.NAME={method: ...}')"
        )


def _split(name: str, data: dict[str, object]) -> tuple[str, ...]:
    """At the dots, except for those in the keys of a space and in an arm's name."""
    parts = name.split(".")
    arms = data.get("arms")
    if parts[0] == "arms" and isinstance(arms, dict):
        for end in range(len(parts), 2, -1):
            if ".".join(parts[1:end]) in arms:
                parts[1:end] = [".".join(parts[1:end])]
                break
    start = 3 if parts[0] == "arms" else 1
    if len(parts) > start and parts[start - 1] in ("space", "conditions"):
        end = len(parts)
        if parts[-1] in _RANGE_KEYS and end > start + 1:
            end -= 1
        parts[start:end] = [".".join(parts[start:end])]
    return tuple(parts)
