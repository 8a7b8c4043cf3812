# Hate speech, where naming an identity goes with hate. BERT-tiny, for two cores.
name: stormfront
task: {name: stormfront}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 3, lr: 2e-4}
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
search: {runs: 8, min_seeds: 1, window: 2}
seeds: 2
confirm_seeds: auto
