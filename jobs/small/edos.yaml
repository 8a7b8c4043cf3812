# Sexism, where mentioning women goes with sexism. BERT-tiny, for two cores.
name: edos
task: {name: edos}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 2, lr: 2e-4}
arms:
  baseline: {}
  threshold: {method: threshold}
  balanced_classes: {method: balanced_classes}
  balanced_groups: {method: balanced_groups}
  logit_adjustment:
    method: logit_adjustment
    space: {method.logit_adjustment.tau: {low: 0.5, high: 2, log: true}}
  groups_and_threshold: {method: groups_and_threshold}
  dfr: {method: dfr}
search: {runs: 3, startup: 3}
seeds: 1
confirm_seeds: 5
