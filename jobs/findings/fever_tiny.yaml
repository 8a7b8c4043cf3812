# fever_all_layers' arms and a rival on BERT-tiny, at a rate that lets it learn from the evidence.
name: fever-tiny
task: {name: fever, classes: 2, eval_rows: 3000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 128}
train: {steps: 500, batch_size: 32, lr: 3e-4}
arms:
  baseline: {}
  depro:
    method:
      decorrelation: &weights
        {rff_multiplier: 2, estimator: weighted, penalty: 0.3, weights: global, lr: 5e-2, lr_decay: 0}
      purification: &purification {ratio: 0.7, alpha: 1e-4}
  shuffled:
    method: {decorrelation: {<<: *weights, control: shuffled}, purification: *purification}
  # It is told the shortcut: the claim alone.
  reweighting: {method: {bias_model: {source: partial_input, combine: reweight}}}
headline: symmetric_v1/accuracy
seeds: 0
confirm_seeds: 5
