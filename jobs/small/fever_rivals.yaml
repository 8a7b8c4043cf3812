# DePro's table 1 on FEVER: every method, searched blind at one budget. BERT-tiny, for two cores.
name: fever-rivals
task: {name: fever, classes: 2, eval_rows: 3000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 128}
train: {steps: 500, batch_size: 32, lr: 3e-4}
space:
  train.lr: {low: 1.5e-4, high: 6e-4, log: true}
arms:
  baseline: {}
  # These are told the shortcut: the claim alone. With its `lr` pinned, an arm's configs
  # share one biased model for each seed.
  learned_mixin:
    method: [learned_mixin, &known {bias_model: {source: partial_input, lr: 3e-4}}]
  confidence_known: {method: [confidence_known, *known]}
  reweighting: {method: [reweighting, *known]}
  product_of_experts: {method: [product_of_experts, *known]}
  mocad: {method: [mocad, *known]}
  # These aren't.
  mixed_capacity: {method: mixed_capacity}
  confidence_unknown: {method: [confidence_unknown, {bias_model: {lr: 3e-4}}]}
  weak_learner: {method: [weak_learner, {bias_model: {lr: 3e-4}}]}
  # The form that the replication trains.
  depro:
    method: [depro, {decorrelation: {estimator: weighted, weights: global, lr_decay: 0}}]
select: dev_shifted/accuracy
search: {runs: 9, min_seeds: 1, window: 2}
seeds: 3
confirm_seeds: 5
