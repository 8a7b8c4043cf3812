# Stormfront, as if only dev and test said which posts name an identity. BERT-tiny, for two cores.
name: stormfront-dev-only
task: {name: stormfront, attribute_in_train: false}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 3, lr: 2e-4}
arms:
  baseline: {}
  threshold: {method: threshold}
  dfr: {method: dfr}
  balanced_dfr: {method: [balanced_classes, dfr]}
  jtt: {method: jtt}
  afr: {method: afr}
  xrm: {method: xrm}
search: {runs: 6, min_seeds: 1, window: 2}
seeds: 2
confirm_seeds: 5
