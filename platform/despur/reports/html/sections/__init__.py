"""Each module's `section(study)` gives one section of the page, or None if it has nothing."""
