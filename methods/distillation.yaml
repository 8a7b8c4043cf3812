# Holds a trained classifier to its own earlier outputs. Combine it with any method that trains.
method: {distillation: {}}
space:
  method.distillation.weight: {low: 0.3, high: 10, log: true}
