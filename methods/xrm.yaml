# Finds groups without any labels of them (Pezeshki et al.), and trains on them with GroupDRO.
method: {xrm: {}, group_dro: {}}
space:
  method.group_dro.step_size: {low: 0.001, high: 0.1, log: true}
