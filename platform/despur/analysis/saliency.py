"""Each token's saliency in a row, and whether purification keeps it, by the term's own functions.

The loss is that of the row's label. Where a label covers several of the model's classes, as HANS's
non-entailment does, it is that of the likeliest among them.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from despur.data.batches import Batch
from despur.data.tokens import Integers, Tokens
from despur.metrics.classification import Labels
from despur.models.base import Model
from despur.terms.purification import most_salient, saliency


@dataclass(frozen=True)
class Salient:
    ids: list[int]
    saliency: list[float]
    kept: list[bool]
    special: list[bool]
    predicted: int


def salient_tokens(
    model: Model, tokens: Tokens, gold: Labels, row: int, ratio: float, device: torch.device
) -> Salient:
    batch = Batch.gather(tokens, np.array([row]), gold.labels, device)
    output = model(batch)
    logits_c = model.target.deciding_logits(output.outputs_nk.detach().cpu().numpy())[0]
    if gold.label_of_class is not None:
        labels_c = gold.label_of_class[: len(logits_c)]
        classes: Integers = np.flatnonzero(labels_c == gold.labels[row])
        batch = replace(batch, labels_n=classes[[logits_c[classes].argmax()]])
    saliency_t = saliency(
        model.target.of_classes().losses(output.outputs_nk, batch), output.embedded_td
    )
    kept = set(most_salient(saliency_t, batch, ratio)[0].tolist())
    ids = batch.ids_t.tolist()
    return Salient(
        ids=ids,
        saliency=saliency_t.tolist(),
        kept=[place in kept for place in range(len(ids))],
        special=[token in tokens.special_ids for token in ids],
        predicted=int(logits_c.argmax()),
    )
