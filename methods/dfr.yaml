# Refits the last layer on dev, with equal groups (Kirichenko et al.).
method: {dfr: {}}
space:
  method.dfr.by: [sampling, weights, worst_group]
  method.dfr.c: {low: 0.1, high: 3, log: true}
