# Makes a trained classifier ignore listed words, and holds its other outputs. It needs no labels.
method:
  pairing: {}
  distillation: {weight: 3, rows: unlisted, balance: true}
space:
  method.pairing.below: [0.05, 1]
  method.pairing.consistency: {values: [8], when: {method.pairing.below: 1}}
