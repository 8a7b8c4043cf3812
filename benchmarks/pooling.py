"""MiniLM's top layer, under a head that reads [CLS] or the tokens' mean. Usage: pooling.py SEEDS

It is plain transformers, and scores only dev rows. A seed gives both heads the same first weights
and the same batches.

despur reads a sentence encoder at [CLS], because an export must run in `pipeline`. With three
seeds, the mean changed dev AUROC by -0.9 points on CEBaB (95% interval -1.3 to -0.5), and by -0.1
on Stormfront (-1.0 to +0.8).
"""

import sys

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from sklearn.metrics import accuracy_score, roc_auc_score
from torch import Tensor, nn

from despur.models.choosing import MINI_LM
from despur.stats.intervals import estimate
from despur.tasks.base import Split
from despur.tasks.cebab import Cebab
from despur.tasks.stormfront import Stormfront
from workload import data_folder

TASKS = (Cebab(name="cebab"), Stormfront(name="stormfront"))
ROWS = {"train": 2000, "dev": 1000}
STEPS, BATCH, LENGTH, LR = 150, 32, 48, 3e-4

Batches = list[tuple[Tensor, Tensor, Tensor]]


@torch.no_grad()
def frozen_batches(split: Split) -> Batches:
    """The states below the top layer, their mask and the labels, for rows of similar length."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINI_LM)
    encoder = transformers.AutoModel.from_pretrained(MINI_LM)
    del encoder.encoder.layer[-1]
    drawn = np.random.default_rng(0).permutation(len(split))[: ROWS[split.role]]
    rows, batches = sorted(drawn, key=lambda row: len(split.texts[0][row])), []
    for start in range(0, len(rows), BATCH):
        chosen = rows[start : start + BATCH]
        texts = [split.texts[0][row] for row in chosen]
        inputs = tokenizer(
            texts, padding=True, truncation=True, max_length=LENGTH, return_tensors="pt"
        )
        labels_n = torch.tensor(split.gold.labels[chosen]).long()
        batches.append((encoder(**inputs)[0], inputs["attention_mask"].bool(), labels_n))
    return batches


class Top(nn.Module):
    def __init__(self, *, by_mean: bool) -> None:
        super().__init__()
        encoder = transformers.AutoModel.from_pretrained(MINI_LM)
        self.layer, self.by_mean = encoder.encoder.layer[-1], by_mean
        last = nn.Linear(encoder.config.hidden_size, 2)
        self.head = nn.Sequential(encoder.pooler.dense, nn.Tanh(), nn.Dropout(0.1), last)

    def forward(self, states_nld: Tensor, real_nl: Tensor) -> Tensor:
        states_nld = self.layer(states_nld, real_nl[:, None, None, :])
        if not self.by_mean:
            return self.head(states_nld[:, 0])
        return self.head((states_nld * real_nl[..., None]).sum(1) / real_nl.sum(1, keepdim=True))


def dev_scores(train: Batches, dev: Batches, seed: int, *, by_mean: bool) -> list[float]:
    torch.manual_seed(seed)
    model, generator = Top(by_mean=by_mean).train(), np.random.default_rng(seed)
    optimiser = torch.optim.AdamW(model.parameters(), LR, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, STEPS // 10, STEPS)
    order = np.concatenate([generator.permutation(len(train)) for _ in range(STEPS)])
    for number in order[:STEPS]:
        *inputs, labels_n = train[number]
        optimiser.zero_grad()
        F.cross_entropy(model(*inputs), labels_n).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        odds_n = torch.cat([model.eval()(*inputs).diff()[:, 0] for *inputs, _ in dev])
    labels_n = torch.cat([labels_n for *_, labels_n in dev])
    return [100 * accuracy_score(labels_n, odds_n > 0), 100 * roc_auc_score(labels_n, odds_n)]


def main(seeds: int) -> None:
    for task in TASKS:
        data = task.load(data_folder())
        train, dev = (frozen_batches(data.with_role(role)) for role in ROWS)
        first, mean = (
            np.array([dev_scores(train, dev, seed, by_mean=by_mean) for seed in range(seeds)])
            for by_mean in (False, True)
        )
        for column, metric in enumerate(("accuracy", "AUROC")):
            gain = estimate(list(mean[:, column] - first[:, column]))
            print(
                f"{task.name} {metric}: [CLS] {first[:, column].mean():.1f}, "
                f"mean {mean[:, column].mean():.1f}, "
                f"gain {gain.mean:+.1f} ({gain.low:+.1f} to {gain.high:+.1f})",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]))
