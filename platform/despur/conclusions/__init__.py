"""Comparisons, verdicts and their wording, from a study's records."""
