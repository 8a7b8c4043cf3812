"""The peer: Hugging Face's Trainer with dynamic padding, as a competent user would set it up.

Its rows are tokenised beforehand and held in memory, it saves and logs nothing, and it keeps
Trainer's default optimiser, which is the fused AdamW.
"""

import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from despur.data.batches import Shuffled
from despur.data.tokens import Integers, Tokens
from despur.tasks.base import Split
from despur.training.config import Config

Row = dict[str, Any]


def tokenised(split: Split, tokenizer: Any, max_length: int) -> list[Row]:
    gold = split.gold
    # Trainer takes a row of floats for several labels, and then uses binary cross-entropy.
    labels = gold.labels if hasattr(gold, "labels") else gold.columns_nk.astype(float)
    columns = tokenizer(*map(list, split.texts), truncation=True, max_length=max_length)
    return [
        {name: values[i] for name, values in columns.items()} | {"label": label}
        for i, label in enumerate(labels.tolist())
    ]


def same_order(rows: int, config: Config, seed: int, steps: int) -> Integers:
    """The rows of despur's first batches with this seed, which depend on the count alone."""
    ones = np.ones(rows, dtype=np.int64)
    tokens = Tokens(ones, np.arange(rows + 1), ones, ())
    batches = Shuffled(tokens, None, config.train.batch_size, torch.device("cpu"), seed, "train/")
    return np.concatenate([batches[step].rows_n for step in range(steps)])


def trainer(
    config: Config,
    tokenizer: Any,
    rows: Sequence[Row],
    seed: int = 0,
    after_step: Callable[[], None] | None = None,
    eval_batch: int = 64,
    *,
    labels: int = 3,
    grouped: bool = False,
) -> Any:
    """Trains on `rows` once, in their order. If `grouped`, by length and for the config's steps."""

    class AfterStep(transformers.TrainerCallback):
        def on_step_end(self, *arguments: Any, **more: Any) -> None:
            if after_step:
                after_step()

    train = config.train
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    transformers.set_seed(seed)
    torch.set_num_threads(train.threads or 1)
    steps = train.total_steps(len(rows)) if grouped else max(1, len(rows) // train.batch_size)
    arguments = transformers.TrainingArguments(
        output_dir=tempfile.gettempdir(),
        max_steps=steps,
        per_device_train_batch_size=train.batch_size,
        per_device_eval_batch_size=eval_batch,
        train_sampling_strategy="group_by_length" if grouped else "sequential",
        learning_rate=train.lr,
        warmup_steps=round(train.warmup * steps),
        weight_decay=train.weight_decay,
        max_grad_norm=train.clip,
        bf16=train.precision == "bf16",
        use_cpu=not torch.cuda.is_available(),
        seed=seed,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    found = transformers.Trainer(
        model=_model(config, tokenizer, labels),
        args=arguments,
        train_dataset=rows,
        data_collator=transformers.DataCollatorWithPadding(tokenizer),
        callbacks=[AfterStep()],
    )
    found.remove_callback(transformers.PrinterCallback)
    return found


def _model(config: Config, tokenizer: Any, labels: int) -> Any:
    """With the config's frozen layers or adapters. Under those, weights keep their precision."""
    kind, lora = transformers.AutoModelForSequenceClassification, config.model.lora
    model = kind.from_pretrained(
        config.model.name, num_labels=labels, dtype="auto" if lora else "float32"
    )
    if (top := config.train.top_layers) is not None:
        layers = model.base_model.encoder.layer
        for frozen in (model.base_model.embeddings, *layers[: len(layers) - top]):
            frozen.requires_grad_(False)
    if lora is None:
        return model
    import peft

    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model.config.pad_token_id, model.config.use_cache = tokenizer.pad_token_id, False
    adapters = {"r": lora.rank, "lora_alpha": 2 * lora.rank, "target_modules": "all-linear"}
    return peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS", **adapters))


def predictions(found: Any, rows: Sequence[Row]) -> Integers:
    return found.predict(rows).predictions.argmax(1)
