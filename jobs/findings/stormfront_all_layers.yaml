# trial_stormfront's main arms, with every layer of MiniLM trained. It needs a GPU.
# It has not been run at this size, so docs/findings.md has no figures from it.
name: stormfront-all-layers
task: {name: stormfront, aux: true}
model: {name: sentence-transformers/all-MiniLM-L6-v2, max_length: 64}
train: {epochs: 3, batch_size: 64, lr: 1e-4}
space:
  train.lr: [5e-5, 1e-4, 2e-4]
# Every arm but the baseline has its threshold set on dev, so that none wins by that alone.
arms:
  baseline: {}
  threshold: {method: threshold}
  groups_and_threshold: {method: groups_and_threshold}
  dfr: {method: dfr}
  depro: {method: [depro, threshold, {decorrelation: {estimator: weighted, lr_decay: 0}}]}
  js: {method: [js, threshold]}
  wasserstein: {method: [wasserstein, threshold]}
search: {runs: 12, startup: 3, window: 2}
seeds: 2
confirm_seeds: 5
