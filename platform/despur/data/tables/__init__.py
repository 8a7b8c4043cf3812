"""Reads and writes tables of rows, in each file format."""
