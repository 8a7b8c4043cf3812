# The five headline settings on a full grid: 48 configs with five seeds, of a second or two a run.
# `benchmarks/sweep_table.py STUDY FILE` turns its study into a table for benchmarks/search.py.
name: search-grid
task: {name: planted, negation_rate: 0.05, eval_rows: 400}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 16}
train: {steps: 40, batch_size: 32, lr: 1e-3, threads: 1, precision: fp32}
arms:
  combined:
    method: {decorrelation: {steps: 2, lr: 0.1}, purification: {}, alignment: {}}
    space:
      method.decorrelation.rff_multiplier: [1, 2]
      method.purification.ratio: [0.3, 0.7]
      method.purification.alpha: [1e-4, 1e-2]
      method.alignment.beta: [0.5, 1.5, 4.5]
      method.alignment.critic_ratio: [1, 4]
search: {sampler: grid}
select: dev_shifted/accuracy
seeds: 5
confirm_seeds: 0
