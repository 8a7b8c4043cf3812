"""Builds the model that a config trains."""

import torch

from despur.errors import InputError
from despur.models import hardware
from despur.models.base import Model
from despur.models.coref.model import CoreferenceModel
from despur.models.decoder import DecoderModel
from despur.models.encoder import EncoderModel
from despur.models.freezing import Freezing
from despur.models.packed.model import PackedModel, is_narrow, supports
from despur.models.pretrained import Lora, Pretrained
from despur.targets.spans import Spans
from despur.training.config import TrainSettings
from despur.training.corpus import Corpus


def freezing_of(settings: TrainSettings, pretrained: Pretrained, lora: Lora | None) -> Freezing:
    if settings.leaves_untouched:
        # With the boundary of the arms that train, it reads the frozen states that they need too.
        shared = None if settings.frozen_dropout or lora else settings.top_layers
        return Freezing(pretrained, top_layers=shared or 0)
    return Freezing(pretrained, settings.top_layers, settings.frozen_dropout, lora)


def is_packed(freezing: Freezing) -> bool:
    return supports(freezing.pretrained.config) and freezing.lora is None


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
    target, precision = corpus.target, settings.precision
    if precision == "auto":
        precision = hardware.best_precision(device, narrow=is_narrow(pretrained.config))
    if pretrained.is_decoder and isinstance(target, Spans):
        raise InputError("coreference reads the words after a mention, which a decoder can't")
    freezing = freezing_of(settings, pretrained, lora)
    model: Model
    if is_packed(freezing):
        model = PackedModel(
            freezing, target, corpus.reachable, device, precision, recompute=recompute
        )
    else:
        kind = DecoderModel if pretrained.is_decoder else EncoderModel
        model = kind(freezing, target, device, precision, recompute=recompute)
    if isinstance(target, Spans):
        return CoreferenceModel(model, target, device)
    return model
