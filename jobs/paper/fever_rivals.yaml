# DePro's table 1 on FEVER: every method, searched blind at one budget. BERT-base.
name: paper-fever-rivals
task: {name: fever, classes: 3}
model: {name: google-bert/bert-base-uncased, max_length: 128}
# The paper gives no epochs, length or warm-up; these are ours.
train: {epochs: 3, warmup: 0.1, batch_size: 32, lr: 2e-5, weight_decay: 0}
space:
  train.lr: {low: 5e-6, high: 5e-5, log: true}
arms:
  baseline: {}
  # These are told the shortcut: the claim alone. With its `lr` pinned, an arm's configs
  # share one biased model for each seed.
  learned_mixin:
    method: [learned_mixin, &known {bias_model: {source: partial_input, lr: 2e-5}}]
  confidence_known: {method: [confidence_known, *known]}
  reweighting: {method: [reweighting, *known]}
  product_of_experts: {method: [product_of_experts, *known]}
  mocad: {method: [mocad, *known]}
  # These aren't.
  mixed_capacity:
    method: mixed_capacity
    # It refits a layer on each batch, so its authors used large ones.
    space: {train.batch_size: [256]}
  confidence_unknown: {method: [confidence_unknown, {bias_model: {lr: 2e-5}}]}
  weak_learner: {method: [weak_learner, {bias_model: {lr: 2e-5}}]}
  # The form that the replication trains.
  depro:
    method: [depro, {decorrelation: {estimator: weighted, weights: global, lr_decay: 0}}]
select: dev_shifted/accuracy
search: {runs: 80, min_seeds: 1}
seeds: 5
confirm_seeds: 5
