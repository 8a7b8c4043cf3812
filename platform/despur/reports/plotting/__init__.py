"""Figures, drawn with matplotlib. Each module turns plain values into panels."""
