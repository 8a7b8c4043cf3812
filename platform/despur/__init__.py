"""despur: debiasing studies with honest error bars.

The Python API is the names here, `despur.extend` and `despur.functional`. Other modules are
internal.
"""

__version__ = "0.3.0"

from despur.api import (
    audit,
    export,
    init,
    load_study,
    predict,
    register,
    repair,
    report,
    results,
    run,
)
from despur.errors import InputError, StudyError

__all__ = [
    "InputError",
    "StudyError",
    "audit",
    "export",
    "init",
    "load_study",
    "predict",
    "register",
    "repair",
    "report",
    "results",
    "run",
]
