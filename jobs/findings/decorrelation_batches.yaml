# The winners of decorrelation_tuning with batches four times as large, at twice their `train.lr`.
name: decorrelation-batches
task: {name: snli_leak, leak_rate: 0.5, train_rows: 14398, eval_rows: 4000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 2, batch_size: 256}
arms:
  baseline:
    space: {train.lr: 1.5e-3}
  weighted_global:
    method:
      decorrelation: &global {weights: global, rff_multiplier: 2, lr: 0.063, penalty: 0.82}
    space: {train.lr: 1.4e-3}
  shuffled_global:
    method: {decorrelation: {<<: *global, control: shuffled}}
    space: {train.lr: 1.4e-3}
  weighted_batch:
    method:
      decorrelation: &batch {weights: batch, memory: 0, rff_multiplier: 1, lr: 0.037, penalty: 0.95}
    space: {train.lr: 1.4e-3}
  shuffled_batch:
    method: {decorrelation: {<<: *batch, control: shuffled}}
    space: {train.lr: 1.4e-3}
  scaled_global:
    method: {decorrelation: {estimator: scaled, rff_multiplier: 2, lr: 0.022, penalty: 0}}
    space: {train.lr: 9.7e-4}
  scaled_batch:
    method: {decorrelation: {estimator: scaled, weights: batch, memory: 0, lr: 0.081, penalty: 0}}
    space: {train.lr: 9.6e-4}
headline: test_random/accuracy
seeds: 0
confirm_seeds: 5
