"""The GPU path, on a randomly initialised BERT-base. `scripts/cuda` runs these without pytest."""

import unittest
from functools import cache

import torch

from despur.models import attention
from despur.training import checkpoint
from despur.training.evaluation import evaluate
from support.runs import (
    ALL_TERMS,
    NO_DROPOUT,
    assert_same_weights,
    finish,
    first_batch,
    library_inputs,
    library_twin,
    make_run,
    random_corpus,
    random_pretrained,
)

CUDA = torch.device("cuda", 0)
FORMS = [
    {},
    ALL_TERMS,
    {"decorrelation": {"weights": "batch", "control": "shuffled", "redraw": True}},
    {"alignment": {"distance": "wasserstein", "critic": "transformer", "critic_batches": "fresh"}},
    {"alignment": {"distance": "mmd"}, "bias_model": {"source": "overlap", "combine": "mixin"}},
    {"mixed_capacity": {}, "vae": {}, "exchange": {"threshold": 1}},
]


@cache
def bert_base(dropout):
    return random_pretrained(sizes={}, **({} if dropout else NO_DROPOUT))


def run_on_gpu(method=None, *, dropout=True, precision="auto", **options):
    return make_run(
        method,
        pretrained=bert_base(dropout),
        corpus=random_corpus(200, typical=40),
        device=CUDA,
        batch_size=32,
        lr=2e-5,
        precision=precision,
        **options,
    )


def relative_error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@unittest.skipUnless(torch.cuda.is_available(), "needs a CUDA device")
class OnGpu(unittest.TestCase):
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
                for layer in (0, 11):
                    name = f"bert.encoder.layer.{layer}.attention.self.value.weight"
                    gradients = run.model.parameters[name].grad, twin.get_parameter(name).grad
                    self.assertLess(relative_error(*gradients), tolerance)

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
                torch.cuda.set_sync_debug_mode("error")
                try:
                    run.step()
                finally:
                    torch.cuda.set_sync_debug_mode("default")
                self.assertEqual(run.steps_done, 2)

    def test_a_run_repeats_exactly_from_a_checkpoint_and_with_recomputation(self):
        for method in FORMS:
            with self.subTest(str(method)):
                whole, broken = finish(run_on_gpu(method)), run_on_gpu(method)
                broken.advance()
                resumed = run_on_gpu(method, recompute=True)
                checkpoint.restore(resumed, checkpoint.save(broken, 0))
                assert_same_weights(finish(resumed), whole)
                metrics = [evaluate(r.model, r.corpus, "dev", CUDA) for r in (resumed, whole)]
                self.assertEqual(*metrics)

    def test_terms_at_strength_zero_are_the_baseline(self):
        off = {"decorrelation": {"lr": 0}, "purification": {"alpha": 0}, "alignment": {"beta": 0}}
        assert_same_weights(finish(run_on_gpu(off)), finish(run_on_gpu()))

    def test_recomputation_needs_less_memory(self):
        def peak(recompute):
            run = run_on_gpu(recompute=recompute)
            torch.cuda.reset_peak_memory_stats()
            before = torch.cuda.memory_allocated()
            run.model(first_batch(run.corpus, 200, CUDA)).logits_nc.sum().backward()
            return torch.cuda.max_memory_allocated() - before

        self.assertLess(peak(True), peak(False) / 2)
