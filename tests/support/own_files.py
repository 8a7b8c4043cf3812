"""Generated files such as a user brings, and the command line run in this process."""

import csv
import random

from despur.cli.main import app

WORDS = [f"w{number}" for number in range(300)]
WEIGHTS = [1 / (rank + 3) for rank in range(300)]


def pairs(rows, seed=0, *, planted=0.0, column=1, cues=("nope", "yep", "meh")):
    """Random words and labels. With chance `planted` a row has its label's cue, else any cue."""
    generator = random.Random(seed)
    for _ in range(rows):
        texts = [generator.choices(WORDS, WEIGHTS, k=generator.randint(4, 12)) for _ in range(2)]
        label = generator.randrange(3)
        texts[column].append(
            cues[label] if generator.random() < planted else generator.choice(cues)
        )
        yield [*map(" ".join, texts), "abc"[label]]


def write_csv(path, rows, header=("premise", "hypothesis", "label")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def call(capsys, *arguments):
    """What the command prints, on standard output and standard error."""
    capsys.readouterr()
    app(list(map(str, arguments)), standalone_mode=False)
    return capsys.readouterr()


_SCRIPTS = {
    "thai": ("", "แมว หมา ปลา นก บ้าน ถนน ฝน ภูเขา ทะเล ข้าว"),
    "chinese": ("", "猫 狗 鱼 鸟 房子 街道 雨伞 饭馆 铅笔 椅子"),
    "russian": (" ", "кошка собака рыба птица здание улица дождик гостиница карандаш стул"),
}


def foreign(script, rows, words=12):
    """Random words in another script, with the labels a and b."""
    (gap, known), generator = _SCRIPTS[script], random.Random(0)
    return [[gap.join(generator.choices(known.split(), k=words)), "ab"[i % 2]] for i in range(rows)]
