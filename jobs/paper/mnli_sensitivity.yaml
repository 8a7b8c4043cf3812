# DePro's figures 2 and 3 on MNLI: 6 RFF multipliers × 9 ratios. BERT-base.
name: paper-mnli-sensitivity
task: {name: mnli}
model: {name: google-bert/bert-base-uncased, max_length: 128}
# The paper gives no epochs, length or warm-up; these are ours.
train: {epochs: 3, warmup: 0.1, batch_size: 32, lr: 5e-5, weight_decay: 0}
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
seeds: 5
confirm_seeds: 5
