# CivilComments, on the worst of WILDS's 16 groups. BERT-tiny on a sample. We have not run it.
name: civilcomments
task: {name: civilcomments, train_rows: 20000, eval_rows: 20000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 128}
train: {epochs: 2, lr: 2e-4}
arms:
  baseline: {}
  threshold: {method: threshold}
  balanced_classes: {method: balanced_classes}
  balanced_groups: {method: balanced_groups}
  group_dro: {method: group_dro}
  dfr: {method: dfr}
  jtt: {method: jtt}
  afr: {method: afr}
search: {runs: 6, min_seeds: 1, window: 2}
seeds: 2
confirm_seeds: 5
