# Each form of decorrelation under two weak leaks, at the settings that decorrelation_tuning chose.
name: decorrelation
task: {name: snli_leak, train_rows: 14398, eval_rows: 4000}
conditions: {task.leak_rate: [0.3, 0.6]}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 2, batch_size: 64}
# Its winners, to two digits.
arms:
  baseline:
    space: {train.lr: 7.3e-4}
  weighted_global:
    method:
      decorrelation: &global {weights: global, rff_multiplier: 2, lr: 0.063, penalty: 0.82}
    space: {train.lr: 6.9e-4}
  shuffled_global:
    method: {decorrelation: {<<: *global, control: shuffled}}
    space: {train.lr: 6.9e-4}
  weighted_batch:
    method:
      decorrelation: &batch {weights: batch, memory: 0, rff_multiplier: 1, lr: 0.037, penalty: 0.95}
    space: {train.lr: 6.9e-4}
  shuffled_batch:
    method: {decorrelation: {<<: *batch, control: shuffled}}
    space: {train.lr: 6.9e-4}
  scaled_global:
    method: {decorrelation: {estimator: scaled, rff_multiplier: 2, lr: 0.022, penalty: 0}}
    space: {train.lr: 4.9e-4}
  scaled_batch:
    method: {decorrelation: {estimator: scaled, weights: batch, memory: 0, lr: 0.081, penalty: 0}}
    space: {train.lr: 4.8e-4}
  # Weights from a model that is told where the leak is, untuned: can any weights help here?
  reweighting:
    method: {bias_model: {source: partial_input, combine: reweight, lr: 4e-4}}
    space: {train.lr: 7.3e-4}
headline: test_random/accuracy
seeds: 0
confirm_seeds: 5
