"""The fast path for the BERT and RoBERTa families, on rows without padding."""
