# Every group has an equal say in training, and the threshold is then set on dev.
method: {balanced_groups: {}, threshold: {}}
space:
  method.balanced_groups.by: [sampling, weights]
