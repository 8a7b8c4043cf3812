"""The study folder: its manifest, records and predictions, their migrations, and the mirror."""
