"""What `despur analyse` and the HTML report derive from a study's records."""
