# All three terms at once at a 90% label leak, beside alignment alone. BERT-tiny, for two cores.
name: combination
task: {name: snli_leak, leak_rate: 0.9, train_rows: 14398, eval_rows: 4000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 2, batch_size: 64, lr: 4e-4}
space:
  train.lr: {low: 2.5e-4, high: 8e-4, log: true}
  method.alignment.beta: {low: 1, high: 20, log: true}
  method.alignment.critic_ratio: [1, 2, 4, 8]
  method.decorrelation.rff_multiplier: [1, 2, 4, 8]
  method.purification.ratio: {low: 0.1, high: 0.9, step: 0.1}
  method.purification.alpha: {low: 1e-5, high: 1e-2, log: true}
arms:
  baseline: {}
  aligned: {method: {alignment: {distance: js}}}
  combined: {method: {decorrelation: {}, purification: {}, alignment: {distance: js}}}
# A model that only learnt to ignore the digit 0 scores well on `dev`.
select: dev_random/accuracy
search: {runs: 30, startup: 10, window: 2}
seeds: 3
confirm_seeds: 5
