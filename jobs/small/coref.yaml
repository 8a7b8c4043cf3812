# Do gender swapping and alignment change a coreference model's bias? LitBank, BERT-tiny, two cores.
name: coref
task:
  name: coref
  corpus: litbank
  singletons: true
  # Eighty documents alone would give too few steps.
  piece_words: 400
  templates: 40
  head: {max_width: 10, spans_per_word: 0.3, antecedents: 30, hidden: 96}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 128}
train:
  {steps: 600, batch_size: 1, lr: 1e-3, head_lr: 3e-3, warmup: 0.05, top_layers: 2, frozen_dropout: true}
arms:
  plain: {}
  augmented:
    method: {augmentation: {}}
  augmented_js:
    method: {augmentation: {}, alignment: {distance: js, beta: 5, critic_ratio: 1.5}}
search: {racing: false}
select: winobias2_dev/worst_accuracy
# Nothing is searched, so one seed will do before the five that are reported.
seeds: 1
confirm_seeds: 5
