# Trains hardest on the groups that are doing worst (Sagawa et al.).
method: {group_dro: {}}
space:
  method.group_dro.adjustment: {low: 0, high: 5}
  method.group_dro.step_size: {low: 0.001, high: 0.1, log: true}
