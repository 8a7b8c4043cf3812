# Alignment over SNLI's leak rates: its paper's table 1 and figure 1. BERT-base.
name: paper-snli-leak-curve
task: {name: snli_leak}
conditions: {task.leak_rate: [0, 0.6, 0.7, 0.8, 0.9, 1]}
model: {name: google-bert/bert-base-uncased, max_length: 128}
train:
  epochs: 8
  batch_size: 16
  lr: 1e-5
  head_lr: 3e-5
  warmup_steps: 8000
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
        beta: 5
  wasserstein:
    method:
      alignment: {<<: *critic, distance: wasserstein, beta: 5, gradient_penalty: 10}
select: dev/accuracy
# Nothing is searched, so one seed will do before the five that are reported.
seeds: 1
confirm_seeds: 5
