# DePro's ablations on MNLI (tables 1 and 3), against DePro itself. BERT-tiny, for two cores.
# The settings are those that the paper chose for HANS.
name: mnli-ablations
task: {name: mnli, eval_rows: 3000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 128}
train: {steps: 500, batch_size: 32, lr: 3e-4}
# docs/methods.md gives the reasons for `estimator`, `penalty` and `lr_decay`.
arms:
  depro:
    method:
      decorrelation:
        rff_multiplier: 4
        estimator: weighted
        penalty: 0.3
        weights: global
        lr: 1e-2
        lr_decay: 0
      purification: {ratio: 0.7, alpha: 1e-4}
  without_decorrelation:
    method:
      purification: {ratio: 0.7, alpha: 1e-4}
  without_purification:
    method:
      decorrelation:
        rff_multiplier: 4
        estimator: weighted
        penalty: 0.3
        weights: global
        lr: 1e-2
        lr_decay: 0
  # The paper gives no settings for its β-VAE.
  vae:
    method:
      vae: {beta: 4}
      purification: {ratio: 0.7, alpha: 1e-4}
  # Equation 9 as printed, whose weights stay almost uniform.
  as_printed:
    method:
      decorrelation:
        rff_multiplier: 4
        estimator: scaled
        penalty: 0
        weights: global
        lr: 1e-2
        lr_decay: 0
      purification: {ratio: 0.7, alpha: 1e-4}
  as_printed_without_purification:
    method:
      decorrelation:
        rff_multiplier: 4
        estimator: scaled
        penalty: 0
        weights: global
        lr: 1e-2
        lr_decay: 0
select: dev/shifted_accuracy
# Nothing is searched, so one seed will do before the five that are reported.
seeds: 1
confirm_seeds: 5
