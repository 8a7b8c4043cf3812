"""LoRA's adapters, from peft, on the dense layers of one of the library's models."""

from typing import Any

from torch import Tensor

from despur.errors import InputError, suggest
from despur.models.changes import LEFT, RIGHT
from despur.models.freezing import Freezing
from despur.models.stored_precision import is_dense, is_transposed

_BASE = ".base_layer."


def add_adapters(module: Any, freezing: Freezing) -> None:
    """Their first weights come from torch's generator."""
    import peft

    lora = freezing.lora
    assert lora is not None
    of_encoder = set(module.base_model.modules())
    dense = {
        name: layer
        for name, layer in module.named_modules()
        if layer in of_encoder
        and is_dense(layer)
        and "pooler." not in name
        and "embedding" not in name
    }
    kinds = list(dict.fromkeys(name.rpartition(".")[2] for name in dense))
    for target in lora.targets or ():
        if target not in kinds:
            raise InputError(
                f"model.lora.targets: the model has no dense layer {target!r}; "
                + suggest(target, kinds)
            )
    chosen = [
        name
        for name in dense
        if freezing.reaches(f"{name}.weight") and name.rpartition(".")[2] in (lora.targets or kinds)
    ]
    if not chosen:
        raise InputError("model.lora adapts no layer here; raise train.top_layers, or leave it out")
    config = peft.LoraConfig(
        r=lora.rank,
        lora_alpha=lora.alpha or 2 * lora.rank,  # type: ignore[arg-type]
        lora_dropout=lora.dropout,
        target_modules=chosen,
        fan_in_fan_out=is_transposed(dense[chosen[0]]),
    )
    peft.inject_adapter_in_model(config, module)


def with_factors(module: Any, weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The weights under the library's names, with each adapter as two factors of its change."""
    tensors = {name.replace(_BASE, "."): w for name, w in weights.items() if ".lora_" not in name}
    for name, layer in module.named_modules():
        if hasattr(layer, "lora_A"):
            down = layer.lora_A["default"].weight.detach()
            up = layer.lora_B["default"].weight.detach() * layer.scaling["default"]
            left, right = (down.T, up.T) if layer.fan_in_fan_out else (up, down)
            tensors |= {
                f"{prefix}{name}.weight{LEFT}": left,
                f"{prefix}{name}.weight{RIGHT}": right,
            }
    return tensors
