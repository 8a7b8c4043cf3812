"""Audits a trained classifier: its scores, where it errs, and which words it relies on."""
