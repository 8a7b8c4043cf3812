"""Builds the model that a config trains."""

import torch

from despur.errors import InputError
from despur.models import hardware
from despur.models.base import Model
from despur.models.coref.model import CoreferenceModel
from despur.models.decoder import DecoderModel
from despur.models.encoder import EncoderModel
from despur.models.freezing import Freezing
from despur.models.packed.families import architecture_of
from despur.models.packed.model import PackedModel, is_narrow
from despur.models.pretrained import Lora, Pretrained
from despur.targets.spans import Spans
from despur.training.config import TrainSettings
from despur.training.corpus import Corpus

_kept_for_shards: list[tuple[Pretrained, object, Model]] = []
"""At most one, which goes when any other model is built."""


def freezing_of(settings: TrainSettings, pretrained: Pretrained, lora: Lora | None) -> Freezing:
    if settings.leaves_untouched:
        # With the boundary of the arms that train, it reads the frozen states that they need too.
        shared = None if settings.frozen_dropout or lora else settings.top_layers
        return Freezing(pretrained, top_layers=shared or 0)
    return Freezing(pretrained, settings.top_layers, settings.frozen_dropout, lora)


def is_packed(settings: TrainSettings, freezing: Freezing) -> bool:
    config = freezing.pretrained.config
    if config["model_type"] == "distilbert" and not settings.packed_distilbert:
        return False
    return architecture_of(config) is not None and freezing.lora is None


def frozen_model(
    settings: TrainSettings, corpus: Corpus, freezing: Freezing, device: torch.device
) -> Model:
    """For passes through the frozen layers. Successive ones share it, and so its copy on a GPU."""
    pretrained, how = freezing.pretrained, (settings, freezing.lora, corpus.target, device)
    if not any(start is pretrained and made == how for start, made, _ in _kept_for_shards):
        model = build_model(settings, corpus, pretrained, device, lora=freezing.lora)
        _kept_for_shards.append((pretrained, how, model))
    return _kept_for_shards[0][2]


def build_model(
    settings: TrainSettings,
    corpus: Corpus,
    pretrained: Pretrained,
    device: torch.device,
    *,
    lora: Lora | None = None,
    recompute: bool = False,
) -> Model:
    """New weights come from torch's generator, which the caller seeds."""
    _kept_for_shards.clear()
    target, precision = corpus.target, settings.precision
    if precision == "auto":
        precision = hardware.best_precision(device, narrow=is_narrow(pretrained.config))
    if pretrained.is_decoder and isinstance(target, Spans):
        raise InputError("coreference reads the words after a mention, which a decoder can't")
    freezing = freezing_of(settings, pretrained, lora)
    model: Model
    if is_packed(settings, freezing):
        model = PackedModel(
            freezing, target, corpus.reachable, device, precision, recompute=recompute
        )
    else:
        kind = DecoderModel if pretrained.is_decoder else EncoderModel
        model = kind(freezing, target, device, precision, recompute=recompute)
    if isinstance(target, Spans):
        return CoreferenceModel(model, target, device)
    return model
