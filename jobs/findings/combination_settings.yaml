# The winner of `combination`, with one setting at a time moved across its range.
name: combination-settings
task: {name: snli_leak, leak_rate: 0.9, train_rows: 14398, eval_rows: 4000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 2, batch_size: 64, lr: 2.5e-4}
arms:
  winner:
    method: &winner
      decorrelation: {rff_multiplier: 4}
      purification: {ratio: 0.7, alpha: 6.1e-5}
      alignment: &alignment {distance: js, beta: 3.5, critic_ratio: 4}
  beta_low: {method: [*winner, {alignment: {beta: 1}}]}
  beta_high: {method: [*winner, {alignment: {beta: 20}}]}
  critic_1: {method: [*winner, {alignment: {critic_ratio: 1}}]}
  critic_2: {method: [*winner, {alignment: {critic_ratio: 2}}]}
  critic_8: {method: [*winner, {alignment: {critic_ratio: 8}}]}
  multiplier_1: {method: [*winner, {decorrelation: {rff_multiplier: 1}}]}
  multiplier_8: {method: [*winner, {decorrelation: {rff_multiplier: 8}}]}
  ratio_low: {method: [*winner, {purification: {ratio: 0.1}}]}
  ratio_high: {method: [*winner, {purification: {ratio: 0.9}}]}
  alpha_low: {method: [*winner, {purification: {alpha: 1e-5}}]}
  alpha_high: {method: [*winner, {purification: {alpha: 1e-2}}]}
  alignment_alone: {method: {alignment: *alignment}}
headline: test_random/accuracy
seeds: 0
confirm_seeds: 5
