# Makes a trained classifier ignore listed words, and holds its other outputs. It needs no labels.
method:
  pairing: {}
  distillation: {weight: 8, rows: unlisted, balance: true}
space:
  method.pairing.consistency: [0, 1, 12]
