# All three terms at once on the SNLI leak, with the five headline settings swept. BERT-tiny.
name: snli-combined
task: {name: snli_leak, leak_rate: 0.9, train_rows: 14398, eval_rows: 4000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 2, batch_size: 64, lr: 4e-4}
space:
  train.lr: {low: 2e-4, high: 8e-4, log: true}
arms:
  baseline: {}
  aligned:
    method: {alignment: {}}
    space: alignment
  combined:
    method: {decorrelation: {}, purification: {}, alignment: {}}
    space: combined
search: {configs: 12, racing: false}
select: dev/accuracy
seeds: 5
confirm_seeds: 5
