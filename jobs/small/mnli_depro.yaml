# A short DePro search on MNLI, tested on MNLI-hard and HANS. BERT-tiny, for two cores.
name: mnli-depro
task: {name: mnli, eval_rows: 3000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 128}
train: {steps: 500, batch_size: 32, lr: 3e-4}
space:
  train.lr: {low: 1.5e-4, high: 6e-4, log: true}
arms:
  baseline: {}
  depro:
    method: {decorrelation: {}, purification: {}}
    space: depro
search: {configs: 3, startup: 2, window: 1, racing: false}
select: dev/shifted_accuracy
seeds: 5
confirm_seeds: 5
