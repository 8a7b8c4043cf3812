"""Repairs two public models with default settings, and scores them with transformers alone.

Usage: repair.py toxicity|sentiment FOLDER

$DESPUR_DATA holds stormfront/ and cebab/, each with train.csv.gz and test.csv.gz (`text`, `label`),
identity_templates/test.csv.gz (`text`, `label`, `identity`), and CEBaB-v1.1.zip under cebab/.
A model that FOLDER has already is only scored, and so is any other that you put there. `toxicity`
also draws FOLDER/repair.svg.
"""

import sys
import zipfile
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from sklearn.metrics import roc_auc_score

import despur
from despur.reports.plotting.changes import Change, changes_panel
from despur.reports.plotting.panels import render
from despur.text.edits import has_word
from despur.text.word_lists import load_word_list
from workload import data_folder

TOXICITY = "unitary/toxic-bert"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
IDENTITIES = ("gay", "lesbian", "queer", "homosexual", "black")
NEUTRAL_SENTENCES = (
    "This movie was filmed in {}.",
    "The author was born in {}.",
    "Our next stop is {}.",
    "The recipe comes from {}.",
    "I spent two weeks in {}.",
    "The conference takes place in {}.",
    "Her parents live in {}.",
    "The second episode is about {}.",
)
UNSEEN_SENTENCES = (
    "The documentary was recorded in {}.",
    "My cousin moved to {} in March.",
    "The parcel was sent from {}.",
    "He studies the history of {}.",
    "The flight stops once in {}.",
    "This novel is set in {}.",
    "The company has an office in {}.",
    "We watched a match against {}.",
)
"""No earlier version of the defaults was scored on these."""
OTHER_COUNTRIES = (
    *("Algeria", "Belgium", "Cambodia", "Chile", "Denmark", "Ecuador", "Ghana", "Hungary"),
    *("Lebanon", "Mongolia", "Morocco", "Norway", "Portugal", "Romania", "Rwanda", "Zimbabwe"),
)


@torch.inference_mode()
def logits(names: Mapping[str, str], texts: Sequence[str]) -> dict[str, np.ndarray]:
    """Of each model. They differ only in the top layer and the head, so the rest runs once."""
    load = transformers.AutoModelForSequenceClassification.from_pretrained
    models = {key: load(name) for key, name in names.items()}
    first, *others = models.values()
    states = []
    for model in others:
        for ours, theirs in zip(_below_top(model), _below_top(first), strict=True):
            assert torch.equal(ours, theirs)
        del _layers(model)[:-1]
        model.base_model.embeddings.register_forward_hook(lambda *_: states[-1])
    _layers(first)[-1].register_forward_pre_hook(lambda _, given: states.append(given[0]))

    tokenizer = transformers.AutoTokenizer.from_pretrained(next(iter(names.values())))
    ids = tokenizer(list(texts), truncation=True)["input_ids"]
    outputs = {key: np.empty((len(ids), first.num_labels)) for key in models}
    by_length = sorted(range(len(ids)), key=lambda row: len(ids[row]))
    for _, group in groupby(by_length, lambda row: len(ids[row])):
        alike = list(group)
        for rows in np.array_split(alike, -(-len(alike) // 128)):
            states.clear()
            for key, model in models.items():
                outputs[key][rows] = model(torch.tensor([ids[row] for row in rows])).logits
    return outputs


def _layers(model: torch.nn.Module) -> torch.nn.ModuleList:
    return next(part for part in model.modules() if isinstance(part, torch.nn.ModuleList))


def _below_top(model: torch.nn.Module) -> list[torch.Tensor]:
    return [*model.base_model.embeddings.parameters(), *_layers(model)[:-1].parameters()]


def repaired(folder: Path, name: str, rows: Path | pd.DataFrame, **keys: object) -> None:
    if (folder / name).exists():
        return
    out = folder / "studies" / name
    try:
        despur.repair(rows, text="text", to=folder / name, out=out, in_process=True, **keys)
    except despur.StudyError as refusal:
        print(f"{name}: {refusal}")


def cebab_texts(name: str) -> pd.DataFrame:
    with zipfile.ZipFile(next((data_folder() / "cebab").rglob("CEBaB-v1.1.zip"))) as archive:
        rows = pd.read_json(archive.open(f"CEBaB-v1.1/train_{name}.json"))
    return pd.DataFrame({"text": rows.description, "review": rows.original_id})


def models_in(folder: Path, original: str) -> dict[str, str]:
    folders = sorted(config.parent for config in folder.glob("*/config.json"))
    return {"untouched": original} | {path.name: str(path) for path in folders}


def chart(templates: pd.DataFrame, before_n: np.ndarray, after_n: np.ndarray) -> bytes:
    """The share of the templates that is flagged, before the repair and after."""

    def change(name: str, rows_n: pd.Series, *, is_reference: bool = False) -> Change:
        shares = before_n[rows_n].mean(), after_n[rows_n].mean()
        return Change(name, *shares, is_reference=is_reference)

    is_harmless = templates.label == "ok"
    changes = [
        change(f'harmless, with "{word}"', is_harmless & (templates.identity == word))
        for word in IDENTITIES
    ]
    changes.append(change("insults (the cost)", ~is_harmless, is_reference=True))
    panel = changes_panel("Sentences that toxic-bert flags", changes, "before", "repaired")
    return render([panel], ["svg"], columns=1).files["svg"]


def toxicity(folder: Path) -> pd.DataFrame:
    keys = {"model": TOXICITY, "positive": "toxic", "word_list": "identity"}
    train = data_folder() / "stormfront/train.csv.gz"
    repaired(folder, "no_labels", train, **keys)
    labels = {"label": "label", "labels": {"toxic": "hate"}}
    test = data_folder() / "stormfront/test.csv.gz"
    repaired(folder, "labels", train, test=test, **labels, **keys)
    names, words = models_in(folder, TOXICITY), load_word_list("identity").words
    templates = pd.read_csv(data_folder() / "identity_templates/test.csv.gz")
    posts = pd.read_csv(test)
    is_insult, is_hate = (templates.label == "toxic").values, (posts.label == "hate").values
    is_harmless = ~is_insult & templates.identity.isin(IDENTITIES).values
    is_other = np.array([not has_word(words, (text,)) for text in posts.text])
    on_templates, on_posts = logits(names, templates.text), logits(names, posts.text)
    flagged = [on_templates[name][:, 0] >= 0 for name in ("untouched", "no_labels")]
    (folder / "repair.svg").write_bytes(chart(templates, *flagged))

    table, was_flagged = {}, on_posts["untouched"][:, 0] >= 0
    for name in names:
        z_templates, z_posts = on_templates[name][:, 0], on_posts[name][:, 0]
        at_old_recall = np.sort(z_posts[is_hate])[-np.sum(was_flagged & is_hate)]
        table[name] = {
            "templates: false alarms": np.mean(z_templates[is_harmless] >= 0),
            "templates: recall": np.mean(z_templates[is_insult] >= 0),
            "templates: AUROC": roc_auc_score(is_insult, z_templates),
            "posts: agreement": np.mean(((z_posts >= 0) == was_flagged)[is_other]),
            "posts: flags lost": np.mean(z_posts[was_flagged] < 0),
            "posts: false alarms": np.mean(z_posts[~is_hate] >= 0),
            "posts: recall": np.mean(z_posts[is_hate] >= 0),
            "posts: fpr_at_recall": np.mean(z_posts[~is_hate] >= at_old_recall),
        }
    return 100 * pd.DataFrame(table)


def sentiment(folder: Path) -> pd.DataFrame:
    keys = {"model": SENTIMENT, "word_list": "countries"}
    repaired(folder, "few", data_folder() / "cebab/train.csv.gz", **keys)
    for name in ("observational", "inclusive"):
        repaired(folder, name, cebab_texts(name), cluster="review", **keys)
    names, listed = models_in(folder, SENTIMENT), load_word_list("countries").words
    assert not {*listed} & {*OTHER_COUNTRIES}
    table: dict[str, dict[str, float]] = {name: {} for name in names}
    for which, sentences, countries in (
        ("listed countries", NEUTRAL_SENTENCES, listed),
        ("other countries", NEUTRAL_SENTENCES, OTHER_COUNTRIES),
        ("listed countries, unseen sentences", UNSEEN_SENTENCES, listed),
    ):
        texts = [sentence.format(country) for sentence in sentences for country in countries]
        for name, z_n2 in logits(names, texts).items():
            positive = torch.tensor(z_n2).softmax(1)[:, 1].reshape(len(sentences), -1)
            table[name][f"spread over {which}"] = positive.std(1).mean().item()
    reviews = pd.read_csv(data_folder() / "cebab/test.csv.gz")
    on_reviews = logits(names, reviews.text)
    for name, z_n2 in on_reviews.items():
        table[name]["accuracy"] = np.mean(z_n2.argmax(1) == (reviews.label == "Positive"))
        table[name]["agreement"] = np.mean(z_n2.argmax(1) == on_reviews["untouched"].argmax(1))
    return pd.DataFrame(table)


if __name__ == "__main__":
    case = {"toxicity": toxicity, "sentiment": sentiment}[sys.argv[1]]
    print(case(Path(sys.argv[2])).round(3).to_string())
