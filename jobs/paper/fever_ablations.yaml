# DePro's ablations on FEVER (tables 1 and 3), against DePro itself. BERT-base.
# The settings are those that the paper chose for Symmetric v2.
name: paper-fever-ablations
task: {name: fever, classes: 3}
model: {name: google-bert/bert-base-uncased, max_length: 128}
# The paper gives no epochs, length or warm-up; these are ours.
train: {epochs: 3, warmup: 0.1, batch_size: 32, lr: 2e-5, weight_decay: 0}
# docs/methods.md gives the reasons for `estimator`, `penalty` and `lr_decay`.
arms:
  depro:
    method:
      decorrelation:
        rff_multiplier: 4
        estimator: weighted
        penalty: 0.3
        weights: global
        lr: 5e-2
        lr_decay: 0
      purification: {ratio: 0.6, alpha: 1e-4}
  without_decorrelation:
    method:
      purification: {ratio: 0.6, alpha: 1e-4}
  without_purification:
    method:
      decorrelation:
        rff_multiplier: 4
        estimator: weighted
        penalty: 0.3
        weights: global
        lr: 5e-2
        lr_decay: 0
  # The paper gives no settings for its β-VAE.
  vae:
    method:
      vae: {beta: 4}
      purification: {ratio: 0.6, alpha: 1e-4}
  # Equation 9 as printed, whose weights stay almost uniform.
  as_printed:
    method:
      decorrelation:
        rff_multiplier: 4
        estimator: scaled
        penalty: 0
        weights: global
        lr: 5e-2
        lr_decay: 0
      purification: {ratio: 0.6, alpha: 1e-4}
  as_printed_without_purification:
    method:
      decorrelation:
        rff_multiplier: 4
        estimator: scaled
        penalty: 0
        weights: global
        lr: 5e-2
        lr_decay: 0
select: dev_shifted/accuracy
# Nothing is searched, so one seed will do before the five that are reported.
seeds: 1
confirm_seeds: 5
