# Takes the attribute's effect on the label out of the loss (Menon et al.).
method: {logit_adjustment: {}}
space:
  method.logit_adjustment.tau: {low: 0.5, high: 1.5, log: true}
