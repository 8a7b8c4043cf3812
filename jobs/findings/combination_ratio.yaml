# `combination_settings` moves `ratio` where `alpha` is nearly 0. This moves it where `alpha` is largest.
name: combination-ratio
task: {name: snli_leak, leak_rate: 0.9, train_rows: 14398, eval_rows: 4000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 2, batch_size: 64, lr: 2.5e-4}
arms:
  alpha_high:
    method: &alpha_high
      decorrelation: {rff_multiplier: 4}
      purification: {ratio: 0.7, alpha: 1e-2}
      alignment: {distance: js, beta: 3.5, critic_ratio: 4}
  ratio_low: {method: [*alpha_high, {purification: {ratio: 0.1}}]}
  ratio_high: {method: [*alpha_high, {purification: {ratio: 0.9}}]}
headline: test_random/accuracy
seeds: 0
confirm_seeds: 5
