# CivilComments, on the worst of WILDS's 16 groups. BERT-base. We have not run it.
name: paper-civilcomments
task: {name: civilcomments}
model: {name: google-bert/bert-base-uncased, max_length: 300}
train: {epochs: 5, batch_size: 16, lr: 1e-5, keep: best}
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
