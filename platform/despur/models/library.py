"""What the models that run through the library's own forward pass have in common."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from despur.data.batches import Batch
from despur.data.tokens import Tokens, offsets_of
from despur.errors import InputError
from despur.models import changes, lora
from despur.models.base import Model
from despur.models.files import quiet_transformers
from despur.models.freezing import LAYER, Freezing
from despur.models.hardware import Precision, autocast
from despur.models.stored_precision import fp32_copy, keep_narrow, speed_up_inference, tensor_of
from despur.targets.base import Target

# The first DeBERTa fills its attention mask with a number that bf16 can't hold.
ONLY_FP32 = ("deberta",)


def library_config(pretrained: Mapping[str, Any], target: Target) -> Any:
    return quiet_transformers().AutoConfig.for_model(**target.config(pretrained))


class _AtBoundaryError(Exception):
    """Ends a forward pass after the last frozen layer."""


class LibraryModel(Model):
    def __init__(
        self,
        freezing: Freezing,
        target: Target,
        device: torch.device,
        precision: Precision,
        *,
        recompute: bool = False,
    ) -> None:
        self._freezing, self.target = freezing, target
        self.module = self._in_place() if freezing.mostly_frozen else self._copied()
        self.prefix = self.module.base_model_prefix + "."
        self._outer = "" if target.outputs else self.prefix
        if freezing.lora:
            lora.add_adapters(self.module, freezing)
        self._settle_parameters()
        speed_up_inference(self.module.base_model)
        head = freezing.pretrained.head.weights_for(target)
        self.module.load_state_dict({n: fp32_copy(a) for n, a in head.items()}, strict=False)
        self.module.to(device)
        if recompute and self.module.supports_gradient_checkpointing:
            # The library renamed this between two releases that despur runs on.
            enable = getattr(self.module, "activation_checkpointing_enable", None)
            (enable or self.module.gradient_checkpointing_enable)()

        self.parameters = {self._outer + name: p for name, p in self.module.named_parameters()}
        self.width, self.precision = self.module.config.hidden_size, precision
        self._padding_id = self.module.config.pad_token_id or 0
        self._layers = [
            module
            for name, module in self.module.base_model.named_modules()
            if (match := LAYER.search(f"{name}.")) and match.end() > len(name)
        ]
        self._mode: bool | None = None
        self._extra_outputs: int | None = None
        """If a layer returns a tuple, how many values follow its states."""

    def weights(self) -> dict[str, Tensor]:
        return changes.merged(self._with_factors(self.module.state_dict(prefix=self._outer)))

    def stored(self) -> dict[str, Tensor]:
        if not self._freezing.mostly_frozen:
            return self.weights()
        return changes.as_changes(self._with_factors(self.trained()), self.prefix)

    def _with_factors(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        return lora.with_factors(self.module, weights, self._outer)

    def _copied(self) -> Any:
        library, pretrained = quiet_transformers(), self._freezing.pretrained
        kind = library.AutoModel
        if self.target.outputs:
            kind = library.AutoModelForSequenceClassification
        module = kind.from_config(library_config(pretrained.config, self.target))
        tensors = {name: tensor_of(array) for name, array in pretrained.weights.items()}
        module.base_model.load_state_dict(tensors, strict=False)
        return module

    def _in_place(self) -> Any:
        """On the pretrained arrays themselves, which the runs of a node share."""
        library, pretrained = quiet_transformers(), self._freezing.pretrained
        config = library_config(pretrained.config, self.target)
        kind, prefix = library.MODEL_MAPPING[type(config)], ""
        if self.target.outputs:
            kind = library.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING[type(config)]
            prefix = f"{kind.base_model_prefix}."
        tensors = {prefix + name: tensor_of(array) for name, array in pretrained.weights.items()}
        dtype = next(t.dtype for t in tensors.values() if t.is_floating_point())
        return kind.from_pretrained(None, config=config, state_dict=tensors, dtype=dtype)

    def _settle_parameters(self) -> None:
        """What trains becomes the run's own, in fp32. So does what can't stay narrow."""
        table = self.module.get_input_embeddings()
        for place, module in self.module.named_modules():
            for short, parameter in module.named_parameters(recurse=False):
                name = self._outer + f"{place}.{short}".lstrip(".")
                trains = self.in_head(name) or self._freezing.trains(name)
                parameter.requires_grad_(trains)
                if trains:
                    parameter.data = parameter.data.to(torch.float32, copy=True)
                elif parameter.dtype != torch.float32 and not (
                    short == "weight" and keep_narrow(module, is_table=module is table)
                ):
                    parameter.data = parameter.data.float()

    def _computing(self, device: torch.device) -> AbstractContextManager[object]:
        if self._mode != self.training:
            self._mode = self.training
            self.module.train(self.training)
            if self._freezing.is_fixed:
                self.module.base_model.eval()
                for layer in self._layers[self._freezing.fixed_layers :]:
                    layer.train(self.training)
        only_fp32 = self.module.config.model_type in ONLY_FP32
        return autocast(device, "fp32" if only_fp32 else self.precision)

    @contextmanager
    def _up_to_boundary(self) -> Iterator[list[Tensor]]:
        """A forward pass in here ends early, and leaves the frozen layers' states in the list."""
        states: list[Tensor] = []

        def stop(module: object, arguments: object, output: Any) -> None:
            self._extra_outputs = None if isinstance(output, Tensor) else len(output) - 1
            states.append(output if isinstance(output, Tensor) else output[0])
            raise _AtBoundaryError

        last = self._layers[self._freezing.fixed_layers - 1]
        with last.register_forward_hook(stop), suppress(_AtBoundaryError):
            yield states

    @contextmanager
    def _from_boundary(self, states_nld: Tensor | None) -> Iterator[None]:
        """In here the frozen layers compute nothing, and give these states, if there are any."""
        extra = self._extra_outputs
        output = states_nld if extra is None else (states_nld, *[None] * extra)
        frozen = self._layers[: self._freezing.fixed_layers]
        with ExitStack() as stack:
            for layer in () if states_nld is None else frozen:
                vars(layer)["forward"] = lambda *given, **named: output
                stack.callback(vars(layer).pop, "forward")
            yield

    def _trial_batches(self, device: torch.device) -> tuple[Batch, Batch]:
        """A short row alone, and then beside a longer one."""
        lengths = np.array([6, 16])
        ids = np.setdiff1d(np.arange(9), self._padding_id).take(np.arange(22), mode="wrap")
        tokens = Tokens(ids, offsets_of(lengths), lengths, ())
        alone, padded = (Batch.gather(tokens, np.arange(n), None, device) for n in (1, 2))
        return alone, padded

    def _try_out(self, device: torch.device) -> None:
        """Refuses an architecture that would be misread, and finds out if it can start midway."""
        alone, padded = self._trial_batches(device)
        one, both = self.whole(alone), self.whole(padded)
        self.embedding_width = one.embedded_td.shape[1]
        if not close(one.features_nd, both.features_nd[:1]):
            raise self._refusal(
                "gives a row other outputs when it is padded, so its figures would depend on the "
                "batch; use another model"
            )
        if self._freezing.fixed_layers:
            above = self.above(padded, self.frozen_output(padded))
            if not close(above.features_nd, both.features_nd):
                raise self._refusal(
                    "can't go on from its frozen layers' states; set train.frozen_dropout to true"
                )
            self.has_boundary = True

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"a model of type {self.module.config.model_type} {cause}")

    def _dense_layers_of_head(self) -> list[nn.Module]:
        return [
            module
            for name, module in self.module.named_modules()
            if isinstance(module, nn.Linear) and self.in_head(f"{name}.weight")
        ]


def close(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and bool((one - other).norm() <= 1e-3 * other.norm())
