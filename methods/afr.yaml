# Refits the last layer on held-out training rows, favouring the hard ones (Qiu et al.).
method: {afr: {}}
space:
  method.afr.gamma: {low: 0.01, high: 100, log: true}
  method.afr.penalty: {low: 0.003, high: 1, log: true}
