# Alignment at the input: tokens that are more common in `train` than in `aux` are exchanged.
method:
  exchange: {}
space:
  method.exchange.threshold: {low: 3, high: 30, log: true}
  method.exchange.restore: [0, 0.5, 1]
