# A control: every class has an equal say in training.
method: {balanced_classes: {}}
space:
  method.balanced_classes.by: [sampling, weights]
