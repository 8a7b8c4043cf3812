"""Checks a job, decides which runs its study needs, and has an executor train them."""
