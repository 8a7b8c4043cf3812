"""Predictions that were made elsewhere, matched to a split's rows."""
