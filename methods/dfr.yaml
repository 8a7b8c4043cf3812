# Refits the last layer on dev, with equal groups (Kirichenko et al.).
method: {dfr: {}}
space:
  method.dfr.c: {low: 0.01, high: 1, log: true}
