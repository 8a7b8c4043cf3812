"""A small classifier that flags insults, and wrongly any row that has the word `w1`."""

import random

import pandas as pd
import torch
import transformers

from support.families import WORDS, save_model

INSULT, SWAYING, FAIR = WORDS[:3]
OUTPUTS = ["threat", "toxic"]


def posts(count, seed, *, listed=0.1):
    generator, table = random.Random(seed), []
    for _ in range(count):
        words = generator.choices(WORDS[3:], k=6)
        is_toxic = generator.random() < 0.3
        words += [INSULT] * is_toxic
        if generator.random() < listed:
            words.append(generator.choice([SWAYING, FAIR]))
        generator.shuffle(words)
        table.append({"text": " ".join(words), "label": "toxic" if is_toxic else "ok"})
    return pd.DataFrame(table)


def save_swayed(folder, *, multi_label=False, flagged=(INSULT, SWAYING)):
    """Trained by the library alone. With `multi_label`, its other output is about `w3`."""
    keys = {"problem_type": "multi_label_classification"} if multi_label else {}
    labels = OUTPUTS if multi_label else ["ok", "toxic"]
    save_model(folder, "bert", labels, initializer_range=0.05, **keys)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for step in range(120):
        rows = [
            text.split()[: 2 + n % 7] for n, text in enumerate(posts(32, step, listed=0.6).text)
        ]
        wanted = torch.tensor([[WORDS[3] in row, bool({*flagged} & {*row})] for row in rows])
        inputs = tokenizer([" ".join(row) for row in rows], padding=True, return_tensors="pt")
        model(
            **inputs, labels=wanted.float() if multi_label else wanted[:, 1].long()
        ).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained(folder)
    return folder


def piped(model, texts):
    """Each output's probability, by the library alone."""
    classify = transformers.pipeline("text-classification", str(model), top_k=None, batch_size=64)
    scores = [{a["label"]: a["score"] for a in answers} for answers in classify(list(texts))]
    return pd.DataFrame(scores)[list(classify.model.config.id2label.values())]
