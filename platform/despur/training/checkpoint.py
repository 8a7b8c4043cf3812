"""A run's whole state, as one of `tensor_files`.

The data position and the random state follow from the step count, so they aren't stored. Nor are
frozen weights.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from despur.data import tensor_files
from despur.data.tensor_files import Buffer
from despur.models.stored_precision import array_of, tensor_of
from despur.training.loop import Run


class _LazyArray:
    """Stands for a tensor's array, so that only one at a time need be copied from a GPU."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor, self.shape, self.nbytes = tensor.detach(), tuple(tensor.shape), tensor.nbytes
        self.dtype = array_of(torch.empty(0, dtype=tensor.dtype)).dtype
        self.itemsize = self.dtype.itemsize

    def __array__(self, *_: object, **__: object) -> NDArray[Any]:
        return array_of(self._tensor.cpu())


def save(run: Run, seconds: float, stage: str = "") -> Iterator[Buffer]:
    """The file's pieces. They are the run's own memory, so take them before it goes on.

    `seconds` is the time so far. `stage` says which of its stages the run is training.
    """
    parts: dict[str, Mapping[str, Tensor]] = {"model": run.model.trained()}
    parts |= {f"term.{name}": term.state() for name, term in run.terms.items()}
    parts |= {f"optimiser.{i}": optimiser.state() for i, optimiser in enumerate(run.optimisers)}
    parts |= {"best": run.best.state, "group_weights": run.method.group_weights.state}
    arrays: dict[str, Any] = {
        f"{part}/{name}": _LazyArray(t)
        for part, state in parts.items()
        for name, t in state.items()
    }
    progress = {"steps": run.steps_done, "seconds": seconds, "curves": run.logbook.curves}
    arrays["progress"] = tensor_files.text_array(progress | {"stage": stage})
    return tensor_files.parts(arrays)


class Saved:
    def __init__(self, content: Buffer) -> None:
        """Raises `DamagedError`."""
        self._arrays = tensor_files.unpack(content)
        self._progress = tensor_files.from_text(self._arrays.pop("progress"))
        self.stage = str(self._progress["stage"])

    @torch.no_grad()
    def restore(self, run: Run) -> float:
        """Returns the time that the run had taken."""
        for name, tensor in self._part("model/").items():
            run.model.parameters[name].copy_(tensor)
        for name, term in run.terms.items():
            state = self._part(f"term.{name}/")
            term.restore({key: tensor.to(run.device, copy=True) for key, tensor in state.items()})
        for i, optimiser in enumerate(run.optimisers):
            optimiser.restore(self._part(f"optimiser.{i}/"))
        run.best.state = {name: tensor.clone() for name, tensor in self._part("best/").items()}
        run.method.group_weights.state = {
            name: tensor.to(run.device, copy=True)
            for name, tensor in self._part("group_weights/").items()
        }
        run.steps_done = self._progress["steps"]
        run.logbook.curves = {
            name: [(step, value) for step, value in points]
            for name, points in self._progress["curves"].items()
        }
        return float(self._progress["seconds"])

    def _part(self, prefix: str) -> dict[str, Tensor]:
        names = (name for name in self._arrays if name.startswith(prefix))
        return {
            name.removeprefix(prefix): tensor_of(np.asarray(self._arrays[name])) for name in names
        }
