"""Any encoder, through the library's own forward pass on padded rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from despur.data.batches import Batch
from despur.data.tokens import Tokens, offsets_of
from despur.errors import InputError
from despur.models.base import Model, Output
from despur.models.files import quiet_transformers
from despur.models.hardware import Precision, autocast
from despur.models.pretrained import Pretrained


def classifier_config(config: dict[str, Any], labels: tuple[str, ...]) -> Any:
    """The library's config for this encoder with a head for these labels."""
    names = {
        "id2label": dict(enumerate(labels)),
        "label2id": {label: number for number, label in enumerate(labels)},
        "problem_type": "single_label_classification",
        "dtype": "float32",
        "return_dict": True,
    }
    # A checkpoint may tell `pipeline` to skip the softmax.
    kept = {key: value for key, value in config.items() if key != "function_to_apply"}
    return quiet_transformers().AutoConfig.for_model(**(kept | names))


def input_names(config: Any, tokenizer: Any) -> list[str]:
    """Those of a tokenizer's outputs that the model can take."""
    typed = _has_types(config) and "token_type_ids" in tokenizer.model_input_names
    return ["input_ids", *["token_type_ids"] * typed, "attention_mask"]


def _has_types(config: Any) -> bool:
    return bool(getattr(config, "type_vocab_size", 0) > 1)


class HuggingFaceModel(Model):
    def __init__(
        self,
        pretrained: Pretrained,
        labels: tuple[str, ...],
        device: torch.device,
        precision: Precision,
        *,
        recompute: bool = False,
    ) -> None:
        library = quiet_transformers()
        if labels:
            config = classifier_config(pretrained.config, labels)
            self.module = library.AutoModelForSequenceClassification.from_config(config)
        else:
            config = library.AutoConfig.for_model(**(pretrained.config | {"dtype": "float32"}))
            self.module = library.AutoModel.from_config(config)
        encoder = self.module.base_model
        weights = {name: torch.tensor(array) for name, array in pretrained.weights.items()}
        encoder.load_state_dict(weights, strict=False)
        head = pretrained.head.weights_for(labels)
        self.module.load_state_dict({n: torch.tensor(a) for n, a in head.items()}, strict=False)
        self.module.to(device)
        if recompute and self.module.supports_gradient_checkpointing:
            # The library renamed this between two releases that despur runs on.
            enable = getattr(self.module, "activation_checkpointing_enable", None)
            (enable or self.module.gradient_checkpointing_enable)()

        self.prefix = self.module.base_model_prefix + "."
        self._outer = "" if labels else self.prefix
        self.parameters = {self._outer + name: p for name, p in self.module.named_parameters()}
        self.width = config.hidden_size
        self._embeddings = getattr(encoder, "embeddings", None) or encoder.get_input_embeddings()
        self._padding_id = config.pad_token_id or 0
        self._typed = _has_types(config)
        self._by_mean = bool(labels) and pretrained.pools_by_mean
        # The first DeBERTa fills its attention mask with a number that bf16 can't hold.
        self._only_fp32, self.precision = config.model_type == "deberta", precision
        dense = [
            module
            for name, module in self.module.named_modules()
            if isinstance(module, torch.nn.Linear) and self.in_head(f"{name}.weight")
        ]
        self._dense: torch.nn.Module = dense[0] if labels else torch.nn.Identity()
        self._last: torch.nn.Module = dense[-1] if labels else self._dense
        with self.evaluating("fp32"):
            self.embedding_width = self._probe(device).embedded_td.shape[1]

    def __call__(self, batch: Batch) -> Output:
        real_t = batch.send(np.flatnonzero(batch.real_nl))
        ids_nl = np.where(batch.real_nl, batch.ids_t[batch.token_nl], self._padding_id)
        inputs = {"input_ids": ids_nl, "attention_mask": batch.real_nl.astype(np.int64)}
        if self._typed:
            inputs["token_type_ids"] = batch.types_t[batch.token_nl]
        seen: dict[str, Tensor] = {}

        def expose_embeddings(module: object, arguments: object, embedded_nld: Tensor) -> Tensor:
            # The packed copy is put back, so that the loss is a function of it.
            flat = embedded_nld.flatten(0, 1)
            seen["embedded"] = flat.index_select(0, real_t)
            if self.differentiable_embeddings and self.training:
                seen["embedded"].requires_grad_()
            return flat.index_copy(0, real_t, seen["embedded"]).view_as(embedded_nld)

        def keep_states(module: object, arguments: object, output: Any) -> None:
            seen["states"] = output[0].float()

        self.module.train(self.training)
        with (
            self._embeddings.register_forward_hook(expose_embeddings),
            self.module.base_model.register_forward_hook(keep_states),
            self._dense.register_forward_pre_hook(
                lambda _, given: self.into_head(given[0]) if self.into_head else None
            ),
            self._last.register_forward_pre_hook(lambda _, given: seen.update(last=given[0])),
            autocast(batch.device, "fp32" if self._only_fp32 else self.precision),
        ):
            result = self.module(**{k: batch.send(v) for k, v in inputs.items()})
        features_nd = seen["states"][:, 0]
        if self._by_mean:
            shares_nl = (batch.real_nl / batch.lengths_n[:, None]).astype(np.float32)
            features_nd = (seen["states"] * batch.send(shares_nl)[..., None]).sum(1)
        return Output(
            embedded_td=seen["embedded"],
            features_nd=features_nd,
            logits_nc=result.get("logits", seen["states"][:, 0, :0]).float(),
            states=lambda: seen["states"].flatten(0, 1).index_select(0, real_t),
            last_input_nh=seen.get("last"),
        )

    def weights(self) -> dict[str, Tensor]:
        return dict(self.module.state_dict(prefix=self._outer))

    def _probe(self, device: torch.device) -> Output:
        """Tries a row alone and padded, and refuses an architecture that would be misread."""
        lengths = np.array([6, 16])
        ids = np.setdiff1d(np.arange(9), self._padding_id).take(np.arange(22), mode="wrap")
        tokens, read = Tokens(ids, offsets_of(lengths), lengths, ()), []
        with self._dense.register_forward_pre_hook(lambda _, given: read.append(given[0])):
            alone, padded = (self(Batch.gather(tokens, np.arange(n), None, device)) for n in (1, 2))
        family = self.module.config.model_type
        if not _close(alone.features_nd, padded.features_nd[:1]):
            raise InputError(
                f"a model of type {family} gives a row other outputs when it is padded, so its "
                "figures would depend on the batch; use another model"
            )
        if read and not _close(read[-1], padded.features_nd):
            raise InputError(
                f"the head of a model of type {family} reads neither the first token nor the mean "
                "of the tokens; use another model"
            )
        return alone


def _close(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and bool((one - other).norm() <= 1e-3 * other.norm())
