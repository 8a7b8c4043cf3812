# Alignment against negation words, with beta chosen on a tenth of MNLI. BERT-base.
# mnli_negation_refit then trains on all of it.
name: paper-mnli-negation
task: {name: mnli_negation, words: paper}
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
  js:
    method:
      alignment:
        # A share of 0.2 task steps is four critic steps to each.
        <<: &critic {critic: transformer, critic_batches: fresh, critic_ratio: 4, critic_lr: 3e-5}
        distance: js
    space: {method.alignment.beta: [2, 5]}
search: {sampler: grid, racing: false}
select: dev/shifted_accuracy
seeds: 5
confirm_seeds: 5
