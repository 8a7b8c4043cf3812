"""Real MNLI on a real encoder, as both despur and its peer train it."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from despur import catalogue
from despur.config.yaml_files import Document
from despur.models.hardware import best_precision
from despur.models.pretrained import Lora, ModelSettings
from despur.runner.inputs import InputLoader
from despur.tasks.base import Task
from despur.tasks.mnli import Mnli
from despur.training.config import Config, TrainSettings
from despur.training.loop import Run

MODELS = {
    "tiny": "google/bert_uncased_L-2_H-128_A-2",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "base": "google-bert/bert-base-uncased",
    "gpt2": "distilbert/distilgpt2",
    "smollm": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
CPU = torch.device("cpu")


def data_folder() -> Path | None:
    return Path(os.environ["DESPUR_DATA"]) if os.environ.get("DESPUR_DATA") else None


def config_of(model: str, task: Task | None, lora: Lora | None, **train: Any) -> Config:
    precision = best_precision(CPU, narrow=model == "tiny")
    settings = {"steps": 1000, "lr": 1e-4, "threads": 1, "precision": precision}
    return Config(
        task or Mnli(name="mnli", hard=False),
        ModelSettings(name=MODELS[model], max_length=128, lora=lora),
        TrainSettings(**settings | train),
        {},
    )


class Workload:
    def __init__(
        self, model: str, task: Task | None = None, lora: Lora | None = None, **train: Any
    ) -> None:
        self.config = config_of(model, task, lora, **train)
        self.loader = InputLoader(data_folder(), Document("benchmark"))
        self.data = self.loader.data(self.config.task)
        self.inputs = self.loader.inputs(self.config)

    @cached_property
    def tokenizer(self) -> Any:
        return self.loader.model(self.config.model)[1]

    def run(self, seed: int = 0, **method: dict[str, Any]) -> Run:
        terms = {n: catalogue.component("terms", n).settings_type(**s) for n, s in method.items()}
        config = replace(self.config, method=terms)
        return Run(config, seed, self.inputs, CPU)
