# DePro on FEVER with every layer of a three-layer MiniLM trained, at the paper's settings.
# With a GPU, set model.name to google-bert/bert-base-uncased.
name: fever-all-layers
task: {name: fever, classes: 2, eval_rows: 3000}
model: {name: sentence-transformers/paraphrase-MiniLM-L3-v2, max_length: 128}
train: {epochs: 3, warmup: 0.1, batch_size: 32, lr: 2e-5, weight_decay: 0}
# The paper's settings for Symmetric v1. docs/methods.md gives the reasons for the others.
arms:
  baseline: {}
  depro:
    method:
      decorrelation: &weights
        {rff_multiplier: 2, estimator: weighted, penalty: 0.3, weights: global, lr: 5e-2, lr_decay: 0}
      purification: &purification {ratio: 0.7, alpha: 1e-4}
  shuffled:
    method: {decorrelation: {<<: *weights, control: shuffled}, purification: *purification}
headline: symmetric_v1/accuracy
seeds: 0
confirm_seeds: 5
