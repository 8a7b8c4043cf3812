# Each method over the SNLI leak rates, at the settings that leak_tuning chose. BERT-tiny.
name: leak-curve
task: {name: snli_leak, train_rows: 14398, eval_rows: 4000}
conditions: {task.leak_rate: [0, 0.6, 0.8, 0.9, 1]}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 2, batch_size: 64}
# Its winners, to two digits.
arms:
  baseline:
    space: {train.lr: 4.7e-4}
  ensemble:
    method: {bias_model: {source: partial_input, combine: product, lr: 4e-4}}
    space: {train.lr: 4e-4}
  js:
    method: {alignment: {distance: js, beta: 7.8}}
    space: {train.lr: 3.5e-4}
  wasserstein:
    method: {alignment: {distance: wasserstein, beta: 0.2, critic_ratio: 8, critic_lr: 1.9e-3}}
    space: {train.lr: 2.7e-4}
  exchange:
    method: {exchange: {threshold: 4.8, restore: 1}}
    space: {train.lr: 7.9e-4}
seeds: 0
confirm_seeds: 5
