"""Training on a GPU, with random encoders. `scripts/cuda` runs these without pytest.

In its rehearsal the CPU stands in for the card, and a small encoder for BERT-base.
"""

import os
import unittest
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import torch

from despur.models.packed import attention
from despur.models.pretrained import Lora
from despur.training.evaluation import predict
from support.documents import document_corpus
from support.runs import (
    ALL_TERMS,
    CPU,
    DECODERS,
    NO_DROPOUT,
    OTHER_FAMILIES,
    SMALL,
    assert_same_weights,
    carry_over,
    finish,
    first_batch,
    library_inputs,
    library_twin,
    make_run,
    random_corpus,
    random_pretrained,
)

REHEARSAL = bool(os.environ.get("DESPUR_REHEARSAL"))
CUDA = CPU if REHEARSAL else torch.device("cuda", 0)
FORMS = [
    {},
    ALL_TERMS,
    {"decorrelation": {"weights": "batch", "control": "shuffled", "redraw": True}},
    {"alignment": {"distance": "wasserstein", "critic": "transformer", "critic_batches": "fresh"}},
    {"alignment": {"distance": "mmd"}, "bias_model": {"source": "overlap", "combine": "mixin"}},
    {"mixed_capacity": {}, "vae": {}, "exchange": {"threshold": 1}},
]
# These draw random numbers on the host alone, so both devices compute the same function.
COMPARABLE = [
    {},
    ALL_TERMS,
    {"decorrelation": {"estimator": "scaled", "weights": "batch"}},
    {"alignment": {"distance": "mmd"}, "exchange": {"threshold": 1}},
    {"mixed_capacity": {}},
    {"vae": {}},
    *({"bias_model": {"source": "weak", "combine": how}} for how in ("product", "confidence")),
    {"bias_model": {"source": "overlap", "combine": "reweight", "calibrate": "dirichlet"}},
]
ON_DOCUMENTS = [{}, {"augmentation": {}, "alignment": {}, "purification": {}}]
needs_cuda = unittest.skipUnless(REHEARSAL or torch.cuda.is_available(), "needs a CUDA device")
needs_a_real_card = unittest.skipIf(REHEARSAL, "the CPU has no stand-in for this")


@cache
def bert_base(dropout):
    return random_pretrained(
        sizes=SMALL | {"initializer_range": 0.05} if REHEARSAL else {},
        **({} if dropout else NO_DROPOUT),
    )


def run_on_gpu(method=None, *, dropout=True, precision="auto", **options):
    return make_run(
        method,
        pretrained=bert_base(dropout),
        corpus=random_corpus(200, typical=8 if REHEARSAL else 40),
        device=CUDA,
        batch_size=32,
        lr=2e-5,
        precision=precision,
        **options,
    )


def relative_error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


def dev_predictions(run):
    with run.folded() as model, model.evaluating():
        found = predict(model, run.corpus.splits["dev"].tokens, run.device)
    return found.argmax(1) if run.corpus.labels else found


@contextmanager
def no_waiting():
    if REHEARSAL:
        yield
        return
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def assert_repeats(start):
    """A whole run equals one that is resumed from a checkpoint, and recomputes its activations."""
    whole, broken = finish(start()), start()
    broken.advance()
    resumed = start(recompute=True)
    carry_over(broken, resumed)
    assert_same_weights(finish(resumed), whole)
    np.testing.assert_equal(dev_predictions(resumed), dev_predictions(whole))


def assert_other_families_repeat(device):
    for family, changes in OTHER_FAMILIES.items():
        given = {"pretrained": random_pretrained(family, **changes), "device": device}
        for precision in ("fp32", "bf16"):
            try:
                assert_repeats(partial(make_run, ALL_TERMS, precision=precision, steps=2, **given))
            except Exception as error:
                error.add_note(f"{family} in {precision}")
                raise


def assert_trains_as_on_a_cpu(method, corpus=None):
    given = {"pretrained": random_pretrained(**NO_DROPOUT), "corpus": corpus, "lr": 1e-4}
    found, expected = (
        finish(make_run(method, device=device, **given)).logbook.curves for device in (CUDA, CPU)
    )
    torch.testing.assert_close(found, expected, rtol=1e-2, atol=1e-3)


@needs_cuda
class BertBase(unittest.TestCase):
    def test_values_and_gradients_equal_the_librarys(self):
        for precision, tolerance in (("fp32", 1e-3), ("bf16", 0.1)):
            with self.subTest(precision):
                run = run_on_gpu(dropout=False, precision=precision)
                batch, twin = (
                    first_batch(run.corpus, 32, CUDA),
                    library_twin(run.model, bert_base(False)),
                )
                ours, theirs = (
                    run.model(batch),
                    twin(**library_inputs(batch, bert_base(False).config)),
                )
                self.assertLess(relative_error(ours.logits_nc, theirs.logits), tolerance)
                run.model.losses(ours, batch).mean().backward()
                theirs.loss.backward()
                for layer in (0, bert_base(False).config["num_hidden_layers"] - 1):
                    name = f"bert.encoder.layer.{layer}.attention.self.value.weight"
                    gradients = run.model.parameters[name].grad, twin.get_parameter(name).grad
                    self.assertLess(relative_error(*gradients), tolerance)

    @needs_a_real_card
    def test_variable_length_attention_equals_padded_attention(self):
        batch = first_batch(random_corpus(typical=40), 32, CUDA)
        qkv = torch.randn(len(batch.ids_t), 3 * 768, device=CUDA)
        if not attention._has_flash_kernel(qkv.bfloat16().view(-1, 3, 12, 64)):
            self.skipTest("this GPU has no flash attention")
        exact, rough = (
            attention.Attention(batch, 12, 768, 0).over_all(x) for x in (qkv, qkv.bfloat16())
        )
        self.assertLess(relative_error(rough.float(), exact), 0.02)
        dropped = attention.Attention(batch, 12, 768, 0.1).over_all(qkv.bfloat16())
        self.assertGreater(relative_error(dropped.float(), exact), 0.1)

    def test_a_step_never_waits_for_the_gpu(self):
        for method in FORMS:
            with self.subTest(str(method)):
                run = run_on_gpu(method)
                run.step()
                with no_waiting():
                    run.step()
                self.assertEqual(run.steps_done, 2)

    def test_a_run_repeats_exactly_from_a_checkpoint_and_with_recomputation(self):
        for method in FORMS:
            with self.subTest(str(method)):
                assert_repeats(partial(run_on_gpu, method))

    def test_terms_at_strength_zero_are_the_baseline(self):
        off = {"decorrelation": {"lr": 0}, "purification": {"alpha": 0}, "alignment": {"beta": 0}}
        assert_same_weights(finish(run_on_gpu(off)), finish(run_on_gpu()))

    @needs_a_real_card
    def test_recomputation_needs_less_memory(self):
        def peak(recompute):
            run = run_on_gpu(recompute=recompute)
            torch.cuda.reset_peak_memory_stats()
            before = torch.cuda.memory_allocated()
            run.model(first_batch(run.corpus, 200, CUDA)).logits_nc.sum().backward()
            return torch.cuda.max_memory_allocated() - before

        self.assertLess(peak(True), peak(False) / 2)


@needs_cuda
class SmallModels(unittest.TestCase):
    def test_every_curve_follows_the_cpus(self):
        for method in COMPARABLE:
            with self.subTest(str(method)):
                assert_trains_as_on_a_cpu(method)

    def test_other_families_repeat_exactly(self):
        assert_other_families_repeat(CUDA)

    def test_decoders_with_adapters_and_frozen_layers_repeat_exactly(self):
        for family, changes in DECODERS.items():
            given = {"pretrained": random_pretrained(family, **changes), "device": CUDA}
            given |= {"lora": Lora(rank=2), "top_layers": 2, "precision": "bf16", "steps": 2}
            with self.subTest(family):
                assert_repeats(partial(make_run, {"alignment": {}}, **given))


@needs_cuda
class Coreference(unittest.TestCase):
    def test_every_curve_follows_the_cpus(self):
        for method in ON_DOCUMENTS:
            with self.subTest(str(method)):
                assert_trains_as_on_a_cpu(method, document_corpus())

    def test_a_run_repeats_exactly_and_a_step_never_waits(self):
        given = {"corpus": document_corpus(dropout=0.2), "device": CUDA, "precision": "auto"}
        for method in ON_DOCUMENTS:
            with self.subTest(str(method)):
                assert_repeats(partial(make_run, method, **given))
                run = make_run(method, **given)
                run.step()
                with no_waiting():
                    run.step()
