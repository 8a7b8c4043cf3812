# Chooses each method's settings at a 90% label leak, for leak_curve. BERT-tiny, for two cores.
name: leak-tuning
task: {name: snli_leak, leak_rate: 0.9, train_rows: 14398, eval_rows: 4000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
# The critic's gradient is noisy, and batches of 64 serve it better than batches of 32.
train: {epochs: 2, batch_size: 64, lr: 4e-4}
space:
  train.lr: {low: 2.5e-4, high: 8e-4, log: true}
arms:
  baseline: {}
  ensemble: {method: [ensemble, {bias_model: {lr: 4e-4}}]}
  js:
    method: {alignment: {distance: js, beta: 4}}
    space:
      method.alignment.beta: {low: 2, high: 10, log: true}
      method.alignment.critic_ratio: [4, 8]
  wasserstein:
    method: {alignment: {distance: wasserstein, beta: 0.3, critic_ratio: 8, critic_lr: 3e-3}}
    space:
      method.alignment.beta: {low: 0.2, high: 1, log: true}
      method.alignment.critic_lr: {low: 1e-3, high: 1e-2, log: true}
  exchange: {method: exchange}
search: {runs: 12, startup: 4, window: 2}
# A model that only learnt to ignore the digit 0 scores well on `dev`.
select: dev_random/accuracy
seeds: 3
# The curve trains the winners on fresh seeds.
confirm_seeds: 0
