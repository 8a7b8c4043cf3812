"""Job, space and method files in, and frozen objects out."""
