"""What the task `files` is made of: sources, classes, copies, the group split and shortcuts."""
