"""Keeps a user's folders and rows out of what is made to be shared: pages and model cards."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from despur.conclusions.status import study_status
from despur.storage.store import Store

_FOLDERS = re.compile(r"""(?<![^\s'"(\[=,])~?/(?:[^\s/'"]+/)+""")
_EXCEPTION = re.compile(r"\w*(Error|Exception)\b")


@dataclass(frozen=True)
class Redaction:
    """Call it on any text that goes into something shared."""

    replacements: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_paths(cls, paths: Iterable[str]) -> "Redaction":
        """Each path becomes its last part, with a number if an earlier one ends alike."""
        names: dict[str, str] = {}
        for path in dict.fromkeys(paths):
            name, number = PurePath(path).name or "folder", 1
            while name in names.values():
                number += 1
                name = f"{number}-{PurePath(path).name}"
            names[path] = name
        return cls({path: name for path, name in names.items() if "/" in path.strip("/")})

    @classmethod
    def of_study(cls, store: Store, *configs: Mapping[str, Any]) -> "Redaction":
        """`configs` may name its files where they have moved to."""
        texts = _texts([*configs, store.manifest.job.document()])
        paths = [text for text in texts if PurePath(text).is_absolute()]
        # An exception's message may quote the row on which it was raised.
        causes = {
            failure.cause: kind[0]
            for failure in study_status(store).failures
            if failure.status == "failed" and (kind := _EXCEPTION.search(failure.cause))
        }
        data = [store.manifest.data] if store.manifest.data else []
        return cls({**cls.of_paths([*paths, *data]).replacements, **causes})

    def __call__(self, text: str) -> str:
        for private in sorted(self.replacements, key=len, reverse=True):
            text = text.replace(private, self.replacements[private])
        return _FOLDERS.sub("", text)

    def settings(self, value: Any) -> Any:
        """A copy of a job or a config, before YAML quotes or folds its paths."""
        if isinstance(value, Mapping):
            return {key: self.settings(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.settings, value))
        return self(value) if isinstance(value, str) else value


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
