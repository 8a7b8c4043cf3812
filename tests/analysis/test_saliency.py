from dataclasses import replace

import numpy as np
import pytest
import torch

from despur.analysis.saliency import salient_tokens
from despur.data.batches import Batch
from support.runs import CPU, library_inputs, library_twin, make_run, random_pretrained


@pytest.mark.parametrize("merged", [False, True])
def test_saliency_is_the_norm_of_the_librarys_gradient_at_the_embeddings(merged):
    pretrained = random_pretrained()
    run = make_run(pretrained=pretrained)
    run.model.training, split = False, run.corpus.splits["train"]
    gold = split.gold
    if merged:
        gold = replace(gold, labels=np.ones_like(gold.labels), label_of_class=np.array([0, 1, 1]))
    found = salient_tokens(run.model, split.tokens, gold, 4, 0.5, CPU)

    twin, seen = library_twin(run.model, pretrained).eval(), []
    twin.bert.embeddings.register_forward_hook(lambda *call: seen.append(call[2]))
    batch = Batch.gather(split.tokens, np.array([4]), gold.labels, CPU)
    logits = twin(**library_inputs(batch, pretrained.config)).logits[0]
    label = 1 + logits[1:].argmax() if merged else gold.labels[4]
    (gradient,) = torch.autograd.grad(-logits.log_softmax(0)[label], seen)
    norms = gradient[0].norm(dim=1).numpy()
    np.testing.assert_allclose(found.saliency, norms, rtol=1e-3)
    assert found.predicted == logits.argmax()
    inner = np.argsort(-norms[1:-1]) + 1
    assert set(np.flatnonzero(found.kept)) == set(inner[: (len(inner) + 1) // 2])
