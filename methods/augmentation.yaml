# Trains on edited copies of the rows, with their originals' labels or untouched outputs.
method: {augmentation: {}}
space:
  method.augmentation.share: [0.25, 0.5, 0.75]
