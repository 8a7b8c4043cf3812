"""Builds the model that a config trains."""

import torch

from despur.models import hardware
from despur.models.base import Model
from despur.models.coref.model import CoreferenceModel
from despur.models.freezing import keep_top_layers
from despur.models.huggingface import HuggingFaceModel
from despur.models.packed.model import PackedModel, is_narrow, supports
from despur.models.pretrained import Pretrained
from despur.training.config import TrainSettings
from despur.training.corpus import Corpus


def build_model(
    settings: TrainSettings,
    corpus: Corpus,
    pretrained: Pretrained,
    device: torch.device,
    *,
    recompute: bool = False,
) -> Model:
    """The head's weights come from torch's generator, which the caller seeds."""
    labels, precision = corpus.labels, settings.precision
    if precision == "auto":
        precision = hardware.best_precision(device, narrow=is_narrow(pretrained.config))
    model: Model
    if supports(pretrained.config):
        model = PackedModel(
            pretrained, labels, corpus.reachable, device, precision, recompute=recompute
        )
    else:
        model = HuggingFaceModel(pretrained, labels, device, precision, recompute=recompute)
    if corpus.head is not None:
        model = CoreferenceModel(model, corpus.head, device)
    if settings.top_layers is not None:
        keep_top_layers(model, settings.top_layers)
    return model
