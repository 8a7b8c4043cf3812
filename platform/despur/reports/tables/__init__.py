"""Results as text: for a terminal, or as CSV, JSON, Markdown or LaTeX."""
