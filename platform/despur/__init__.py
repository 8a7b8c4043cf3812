"""despur: debiasing studies with honest error bars.

The Python API is the names here, `despur.extend` and `despur.functional`. Other modules are
internal.
"""

__version__ = "0.3.0"

import os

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

# OpenMP's threads spin for milliseconds while they wait for each other, which on a busy machine
# keeps the one that they wait for off its core. torch reads these when it is first imported.
if not {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys():
    os.environ.update(OMP_WAIT_POLICY="PASSIVE", GOMP_SPINCOUNT="1000")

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
