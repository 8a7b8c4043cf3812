"""What the tasks on public data sets share."""
