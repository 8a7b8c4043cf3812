# Trains twice, with more weight on the first model's errors (Liu et al.).
method: {jtt: {}}
space:
  method.jtt.epochs: [1, 2]
  method.jtt.weight: {low: 4, high: 30, log: true}
