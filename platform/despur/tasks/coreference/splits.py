"""A split whose rows are documents."""

from collections.abc import Sequence

from despur.data.coref.documents import Document
from despur.data.tokens import Integers
from despur.metrics.evaluator import Evaluator
from despur.tasks.base import Role, Split


def document_split(
    role: Role, documents: Sequence[Document], gold: Evaluator, clusters: Integers | None = None
) -> Split:
    texts, names = [d.text() for d in documents], [d.name for d in documents]
    return Split(role, (texts,), gold, clusters, names, documents)
