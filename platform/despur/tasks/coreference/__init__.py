"""What the task `coref` is made of."""
