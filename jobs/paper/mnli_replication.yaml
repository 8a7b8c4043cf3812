# DePro's table 1 on MNLI, at the settings chosen per benchmark. BERT-base.
# Those were picked for a test set, which flatters them there. mnli_rivals searches blind.
name: paper-mnli-replication
task: {name: mnli}
model: {name: google-bert/bert-base-uncased, max_length: 128}
# The paper gives no epochs, length or warm-up; these are ours.
train: {epochs: 3, warmup: 0.1, batch_size: 32, lr: 5e-5, weight_decay: 0}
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
  # The authors' code trains for 8 epochs, and longer training alone may explain a gain.
  plain_longer: {space: {train.epochs: 8}}
select: dev/shifted_accuracy
# Nothing is searched, so one seed will do before the five that are reported.
seeds: 1
confirm_seeds: 5
