# DePro's table 1 on MNLI, at the settings chosen per benchmark. BERT-tiny, for two cores.
# Those were picked for a test set, which flatters them there. mnli_rivals searches blind.
name: mnli-replication
task: {name: mnli, eval_rows: 3000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 128}
train: {steps: 500, batch_size: 32, lr: 3e-4}
# docs/methods.md gives the reasons for `estimator`, `penalty` and `lr_decay`.
arms:
  baseline: {}
  depro_chosen_on_hans:
    method:
      decorrelation:
        rff_multiplier: 4
        estimator: weighted
        penalty: 0.3
        weights: global
        lr: 1e-2
        lr_decay: 0
      purification: {ratio: 0.7, alpha: 1e-4}
  # Equation 9 as printed, whose weights stay almost uniform.
  as_printed_chosen_on_hans:
    method:
      decorrelation:
        rff_multiplier: 4
        estimator: scaled
        penalty: 0
        weights: global
        lr: 1e-2
        lr_decay: 0
      purification: {ratio: 0.7, alpha: 1e-4}
  # As much longer as the 8 epochs of the authors' code are than our 3.
  plain_longer: {space: {train.steps: 1333}}
select: dev/shifted_accuracy
# Nothing is searched, so one seed will do before the five that are reported.
seeds: 1
confirm_seeds: 5
