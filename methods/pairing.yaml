# Makes a trained classifier ignore listed words, and holds its other outputs. It needs no labels.
method:
  pairing: {}
  distillation: {weight: 3, rows: unlisted, balance: true}
space:
  method.pairing.consistency: [0, 4, 12]
