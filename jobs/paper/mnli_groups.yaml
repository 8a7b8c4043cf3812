# MultiNLI, on the worst of six groups of negation and label. BERT-base. We have not run it.
name: paper-mnli-groups
task: {name: mnli_groups}
model: {name: google-bert/bert-base-uncased, max_length: 128}
train: {epochs: 3, batch_size: 32, lr: 2e-5, keep: best}
arms:
  baseline: {}
  threshold: {method: threshold}
  balanced_classes: {method: balanced_classes}
  balanced_groups: {method: balanced_groups}
  group_dro: {method: group_dro}
  dfr: {method: dfr}
  jtt: {method: jtt}
  afr: {method: afr}
search: {runs: 12, min_seeds: 1}
seeds: 2
confirm_seeds: 5
