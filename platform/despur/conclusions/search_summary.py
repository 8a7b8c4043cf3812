"""Why a search has no winner."""

from despur.conclusions.search_review import why_no_winner

__all__ = ["why_no_winner"]
