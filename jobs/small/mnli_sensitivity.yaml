# DePro's figures 2 and 3 on MNLI: 6 RFF multipliers × 9 ratios. BERT-tiny, for two cores.
name: mnli-sensitivity
task: {name: mnli, eval_rows: 1500}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 128}
train: {steps: 300, batch_size: 32, lr: 3e-4}
space:
  # The paper's text says that there are six and nine, and names only the best.
  method.decorrelation.rff_multiplier: [1, 2, 3, 4, 5, 6]
  method.purification.ratio: {low: 0.1, high: 0.9, step: 0.1}
# docs/methods.md gives the reasons for `estimator`, `penalty` and `lr_decay`.
arms:
  baseline: {}
  depro:
    method:
      decorrelation:
        estimator: weighted
        penalty: 0.3
        weights: global
        lr: 1e-2
        lr_decay: 0
      purification: {alpha: 1e-4}
  # Equation 9 as printed, whose weights stay almost uniform.
  as_printed:
    method:
      decorrelation:
        estimator: scaled
        penalty: 0
        weights: global
        lr: 1e-2
        lr_decay: 0
      purification: {alpha: 1e-4}
select: dev/shifted_accuracy
search: {sampler: grid, racing: false}
seeds: 2
confirm_seeds: 5
