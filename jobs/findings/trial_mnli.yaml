# The papers' methods and their rivals on MultiNLI, where negation goes with contradiction. MiniLM.
name: trial-mnli
task: {name: mnli_groups, aux: true, train_rows: 10000, eval_rows: 6000}
model: {name: sentence-transformers/all-MiniLM-L6-v2, max_length: 96}
train: {epochs: 2, batch_size: 64, lr: 1e-3, top_layers: 1}
space:
  train.lr: [1e-3, 3e-3]
# Every arm but the baseline has its threshold set on dev, so that none wins by that alone.
arms:
  baseline: {}
  threshold: {method: threshold}
  groups_and_threshold: {method: groups_and_threshold}
  group_dro: {method: [group_dro, threshold]}
  dfr: {method: dfr}
  decorrelation:
    method: [decorrelation, threshold, &alive {decorrelation: {estimator: weighted, lr_decay: 0}}]
  purification:
    method: [purification, threshold, &cached {purification: {tokens: frozen}}]
  depro: {method: [depro, threshold, *alive, *cached]}
  js: {method: [js, threshold]}
  wasserstein: {method: [wasserstein, threshold]}
search: {runs: 6, startup: 3, window: 2}
seeds: 2
confirm_seeds: 5
