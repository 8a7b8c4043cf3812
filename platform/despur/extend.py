"""What a term or a task in another package is made of. docs/python.md says which parts are kept."""

from despur.metrics.classification import Labels
from despur.metrics.metric import Metric
from despur.settings import Settings, required, setting
from despur.tasks.base import Split, Task, TaskData
from despur.terms.base import Context, Step, Term

__all__ = [
    "Context",
    "Labels",
    "Metric",
    "Settings",
    "Split",
    "Step",
    "Task",
    "TaskData",
    "Term",
    "required",
    "setting",
]
