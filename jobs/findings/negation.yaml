# Both papers' methods and their rivals against negation words in MNLI. BERT-tiny, for two cores.
name: negation
task: {name: mnli_negation, words: paper, train_rows: 20814, eval_rows: 5000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 128}
# The critic's gradient is noisy, and batches of 64 serve it better than batches of 32.
train: {epochs: 2, batch_size: 64, lr: 4e-4}
space:
  train.lr: {low: 2.5e-4, high: 8e-4, log: true}
arms:
  baseline: {}
  # These are told the shortcut: the hypothesis alone. With its `lr` pinned, they share one
  # biased model for each seed.
  ensemble: {method: [ensemble, &known {bias_model: {lr: 4e-4}}]}
  reweighting: {method: [reweighting, *known]}
  # These have `aux`, whose rows are not negated.
  js:
    method: {alignment: {distance: js}}
    space:
      method.alignment.beta: {low: 0.3, high: 10, log: true}
      method.alignment.critic_ratio: [1, 2, 4, 8]
  wasserstein: {method: wasserstein}
  exchange: {method: exchange}
  # This has neither.
  depro: {method: depro}
select: dev/shifted_accuracy
search: {runs: 9, startup: 3, window: 2}
seeds: 3
confirm_seeds: 5
