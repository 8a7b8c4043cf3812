"""Documents for coreference: their files, words and segments."""
