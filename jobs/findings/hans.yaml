# The papers' methods and their rivals on HANS, from a trained NLI model whose top layer trains further.
name: hans
task: {name: mnli, aux: true, hard: false, train_rows: 9600, eval_rows: 4000}
model: {name: cross-encoder/nli-MiniLM2-L6-H768, max_length: 128}
train: {epochs: 1, batch_size: 32, lr: 1e-4, top_layers: 1}
space:
  train.lr: [1e-4, 5e-4]
arms:
  baseline: {}
  threshold: {method: {threshold: {}}}
  # The first config has the paper's settings for HANS. A lower penalty gives more uneven weights.
  depro:
    method: &depro
      decorrelation: {rff_multiplier: 4, lr: 1e-2, lr_decay: 0, penalty: 0.3}
      purification: {ratio: 0.7, alpha: 1e-4, tokens: frozen}
    space: &penalties {method.decorrelation.penalty: [0.3, 0.03]}
  shuffled: {method: [*depro, {decorrelation: {control: shuffled}}], space: *penalties}
  js:
    method: {alignment: {distance: js}}
    space: {method.alignment.beta: [1, 5]}
  # These are told the shortcut. The first two are the best rivals on HANS in DePro's table 1.
  mocad:
    method: {bias_model: {source: overlap, combine: product, calibrate: dirichlet}}
    space: {method.bias_model.combine: [product, mixin]}
  reweighting:
    method: {bias_model: {source: overlap, combine: reweight}}
    space: {method.bias_model.strength: [1, 2]}
  balanced_groups: {method: balanced_groups}
search: {sampler: grid}
select: dev/shifted_accuracy
seeds: 1
confirm_seeds: 5
