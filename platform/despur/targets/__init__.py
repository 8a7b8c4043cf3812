"""What a model is to predict: one class, several labels, or spans. One file for each kind."""
