# Every group has an equal say in training (Idrissi et al.).
method: {balanced_groups: {}}
space:
  method.balanced_groups.by: [sampling, weights]
