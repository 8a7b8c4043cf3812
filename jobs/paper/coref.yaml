# Coreference and gender on your OntoNotes: the alignment paper's table 2 and figure 3. SpanBERT.
name: paper-coref
task:
  name: coref
  corpus: ontonotes
  # Lee et al.'s head, without the two additions that help a small encoder.
  head: {hidden: 1000, dropout: 0.3, mention_loss: 0, word_features: false}
# SpanBERT is published as a pickle, which despur won't read. docs/coreference.md says how to
# convert it; then run with --set model.name=FOLDER.
model: {name: SpanBERT/spanbert-base-cased, max_length: 384}
train:
  epochs: 20
  batch_size: 1
  lr: 2e-5
  head_lr: 1e-4
  warmup_steps: 14000
  weight_decay: 0.01
  top_layers: 12
  frozen_dropout: true
arms:
  plain: {}
  augmented:
    method: {augmentation: {}}
  augmented_js:
    method:
      augmentation: {}
      alignment:
        distance: js
        beta: 5
        critic: transformer
        critic_batches: fresh
        # A share of 0.4 task steps.
        critic_ratio: 1.5
        critic_lr: 1e-4
search: {racing: false}
select: winobias2_dev/worst_accuracy
# Nothing is searched, so one seed will do before the five that are reported.
seeds: 1
confirm_seeds: 5
