# Generated reviews whose first word gives the label away. About two minutes on two cores.
task: {name: planted, negation_rate: 0.05}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 16}
train: {steps: 80, batch_size: 32, lr: 5e-4}
space:
  train.lr: {low: 3e-4, high: 6e-4, log: true}
arms:
  baseline: {}
  depro:
    method: {decorrelation: {}, purification: {}}
    space: depro
  aligned:
    method: {alignment: {beta: 1.5}}
    space:
      method.alignment.beta: {low: 0.8, high: 3, log: true}
      method.alignment.critic_ratio: [4, 8]
search: {runs: 16, min_seeds: 1, window: 2}
select: dev_shifted/accuracy
seeds: 5
confirm_seeds: 5
