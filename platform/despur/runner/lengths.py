"""Fits `model.max_length` to the model and the data, where a job or a config doesn't give it."""

from collections.abc import Sequence

from despur.config.yaml_files import Document
from despur.models.pretrained import tokenizer_limit
from despur.runner.inputs import InputLoader
from despur.training.config import Config

USUAL = 128
_MOST_CUT_BY_USUAL, _MOST_CUT = 0.1, 0.5


def fitted_length(configs: Sequence[Config], loader: InputLoader, source: Document) -> int:
    """One length for all the configs, so that arms and conditions read rows alike.

    A classifier that keeps its head keeps its own length, at which it is served. Another model
    starts from 128. If that cuts too many rows, it grows as far as the models allow.
    """
    starts, readings = [], []
    limits: list[int] = []
    for config in configs:
        (pretrained, tokenizer), data = loader.model(config.model), loader.data(config.task)
        longest = tokenizer_limit(pretrained.positions, tokenizer)
        limits += filter(None, [pretrained.positions])
        if pretrained.head.rows_for(loader.target(config)):
            starts.append(longest)
            continue
        starts.append(start := min(longest, USUAL))
        # Documents are divided into segments, and none is cut.
        for name, split in data.splits.items() if data.target.whole_rows else ():
            readings.append((name, reading := loader.reading(config.model, split)))
            if reading.share_cut(start) > _MOST_CUT_BY_USUAL:
                starts.append(reading.fitting_length())
    length = min([max(starts), *limits])
    for name, reading in readings:
        if (share := reading.share_cut(length)) > _MOST_CUT:
            raise source.error(
                ("model",),
                f"the model takes at most {length} tokens, which would cut {share:.0%} of the rows "
                f"of {name}. Name a model for longer texts, or accept the cut with "
                f"`max_length: {length}`",
            )
    return length
