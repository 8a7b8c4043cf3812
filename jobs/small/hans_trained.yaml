# The papers' methods on HANS, from a trained NLI model whose top layer trains further.
name: hans-trained
task: {name: mnli, aux: true, hard: false, train_rows: 3200, eval_rows: 2000}
model:
  name: cross-encoder/nli-MiniLM2-L6-H768
  max_length: 128
train: {epochs: 2, batch_size: 32, lr: 1e-4, top_layers: 1}
arms:
  baseline: {}
  # A control: the baseline, with the threshold that is best on dev.
  threshold: {method: {threshold: {}}}
  # DePro at the paper's settings for HANS, and a control with its weights on the wrong rows.
  depro:
    method: &depro
      decorrelation: {rff_multiplier: 4, lr: 1e-2, lr_decay: 0}
      purification: {ratio: 0.7, alpha: 1e-4, tokens: frozen}
  shuffled: {method: [*depro, {decorrelation: {control: shuffled}}]}
  # Both papers' terms, with all five headline settings searched.
  combined:
    method: {decorrelation: {lr_decay: 0}, purification: {tokens: frozen}, alignment: {}}
    space: combined
  # A rival that is told the shortcut.
  balanced_groups: {method: {balanced_groups: {}}}
search: {runs: 12}
select: dev/shifted_accuracy
seeds: 1
confirm_seeds: 5
