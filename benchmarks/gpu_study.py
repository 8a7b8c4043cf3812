"""A small whole study in this process, on a random encoder and generated rows, without a network.

It has frozen layers, a shared training, both papers' terms, `mixed` scoring and an export.
`scripts/cuda` runs it.
"""

import random
import tempfile
from pathlib import Path

import torch

import despur
from despur.storage.store import Store
from support.families import WORDS, save_model
from support.own_files import write_csv


def split(path: Path, role: str, seed: int) -> dict[str, object]:
    """w0 gives the label. w1 goes with it too, but `aux` never has that."""
    chance, rows = random.Random(seed), []
    for _ in range(400):
        label, words = chance.random() < 0.5, chance.choices(WORDS[2:], k=chance.randint(4, 12))
        cue = role != "aux" and label == (chance.random() < 0.8)
        rows.append([" ".join([*words, *["w0"] * label, *["w1"] * cue]), "ab"[label]])
    return {"role": role, "path": write_csv(path / f"{role}.csv", rows, ["text", "label"])}


def main(folder: Path) -> None:
    splits = {r: split(folder, r, i) for i, r in enumerate(["train", "aux", "dev", "test"])}
    task = {"name": "files", "text": "text", "label": "label", "attribute_words": ["w1"]}
    job = {
        "task": task | {"splits": splits},
        "model": {"name": save_model(folder / "model", "bert", initializer_range=0.05)},
        "train": {
            "steps": 40,
            "lr": 5e-3,
            "top_layers": 1,
            "threads": 1,
            "eval_precision": "mixed",
        },
        "arms": {"baseline": {}} | {name: {"method": name} for name in ("dfr", "depro", "js")},
        "search": {"runs": 2},
        "seeds": 1,
        "confirm_seeds": 2,
    }
    store = Store.open(despur.run(job, out=folder / "study", in_process=True))
    records = [store.record(key) for key in store.recorded()]
    print(f"{len(records)} runs took {sum(r.seconds - r.shared_seconds for r in records):.0f} s")
    print(f"on {', '.join({record.device for record in records})}")
    assert all(record.device.startswith("CPU") != torch.cuda.is_available() for record in records)
    [exported] = despur.export(store.folder.path, folder / "exported", arm="dfr")
    answers = despur.predict(exported, splits["test"]["path"])
    right = (answers.prediction == answers.label).mean()
    print(f"the exported model is right on {right:.1%}")
    assert right > 0.8


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
