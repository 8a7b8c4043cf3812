"""A whole repair without labels, of a small classifier that one word sways.

`scripts/cuda` runs it.
"""

import tempfile
from pathlib import Path

import torch

import despur
from despur.commands import word_job
from despur.storage.store import Store
from support.swayed import FAIR, INSULT, SWAYING, posts, save_swayed


def main(folder: Path) -> None:
    # So small a model needs no more.
    word_job._STEPS = 50
    model = save_swayed(folder / "model", multi_label=True)
    (words := folder / "words.txt").write_text(f"{SWAYING}\n{FAIR}\n")
    keys = {"word_list": words, "positive": "toxic", "to": folder / "new", "out": folder / "study"}
    repaired = despur.repair(posts(400, 0)[["text"]], model=model, in_process=True, **keys)
    store = Store.open(folder / "study")
    devices = {store.record(key).device for key in store.recorded()}
    assert all(device.startswith("CPU") != torch.cuda.is_available() for device in devices)

    fresh = posts(300, 7, listed=0.5)
    is_insult_n = fresh.text.str.split().map({INSULT}.issubset)
    before, after = (
        ((despur.predict(one, fresh.text).probability_toxic > 0.5) == is_insult_n).mean()
        for one in (model, repaired)
    )
    print(f"on {', '.join(devices)}, the repair took accuracy from {before:.1%} to {after:.1%}")
    assert before < 0.9 < after


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
