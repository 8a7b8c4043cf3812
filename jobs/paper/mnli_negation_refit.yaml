# Alignment against negation words, refitted on all of MNLI. BERT-base.
# These are its paper's tables 3 to 5. Each arm is one config, so nothing is chosen here.
name: paper-mnli-negation-refit
task: {name: mnli_negation, words: paper, refit: true}
model: {name: google-bert/bert-base-uncased, max_length: 128}
train:
  epochs: 20
  batch_size: 16
  lr: 1e-5
  head_lr: 3e-5
  warmup_steps: 14000
  weight_decay: 0.1
  top_layers: 6
  frozen_dropout: true
arms:
  baseline: {}
  ensemble:
    method: {bias_model: {source: partial_input, combine: product}}
  js_beta_2:
    method:
      alignment:
        # A share of 0.2 task steps is four critic steps to each.
        <<: &critic {critic: transformer, critic_batches: fresh, critic_ratio: 4, critic_lr: 3e-5}
        distance: js
        beta: 2
  js_beta_5:
    method:
      alignment: {<<: *critic, distance: js, beta: 5}
# `dev` is trained on, so MNLI's mismatched set, which this task never tests on, takes its role.
select: dev_mismatched/shifted_accuracy
# Nothing is searched, so one seed will do before the five that are reported.
seeds: 1
confirm_seeds: 5
