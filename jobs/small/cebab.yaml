# A review's opinion of the food, which goes with that of the service. BERT-tiny, for two cores.
name: cebab
task: {name: cebab}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 6, lr: 3e-4}
arms:
  baseline: {}
  threshold: {method: threshold}
  balanced_classes: {method: balanced_classes}
  balanced_groups: {method: balanced_groups}
  logit_adjustment:
    method: logit_adjustment
    space: {method.logit_adjustment.tau: {low: 0.5, high: 2, log: true}}
  group_dro: {method: group_dro}
  groups_and_threshold: {method: groups_and_threshold}
  dfr: {method: dfr}
search: {runs: 6, min_seeds: 1, window: 2}
seeds: 2
confirm_seeds: auto
