"""Plain text, with no model: its words, its copies, its shortcuts and its labels' names."""
