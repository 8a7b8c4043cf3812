# Chooses the settings of each form of decorrelation at a 50% label leak. BERT-tiny, for two cores.
name: decorrelation-tuning
task: {name: snli_leak, leak_rate: 0.5, train_rows: 14398, eval_rows: 4000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 2, batch_size: 64, lr: 5e-4}
space:
  train.lr: {low: 3e-4, high: 1.2e-3, log: true}
  method.decorrelation.rff_multiplier: [1, 2, 4, 8]
  method.decorrelation.lr: {low: 3e-3, high: 1e-1, log: true}
arms:
  baseline: {}
  # A penalty far above 1 keeps the weights uniform, which would make the arm a second baseline.
  weighted_global:
    method: {decorrelation: {estimator: weighted, weights: global}}
    space: &weighted {method.decorrelation.penalty: {low: 0.03, high: 1, log: true}}
  weighted_batch:
    method: {decorrelation: {estimator: weighted, weights: batch}}
    space: {<<: *weighted, method.decorrelation.memory: [0, 0.9]}
  scaled_global:
    method: {decorrelation: {estimator: scaled, weights: global, penalty: 0}}
  scaled_batch:
    method: {decorrelation: {estimator: scaled, weights: batch, penalty: 0}}
    space: {method.decorrelation.memory: [0, 0.9]}
search: {runs: 12, startup: 4, window: 2}
select: dev_random/accuracy
seeds: 3
# The job `decorrelation` trains the winners on fresh seeds.
confirm_seeds: 0
