"""The code in the docs."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]


def example(page, holding, language="python"):
    """The page's one block of code that holds this text."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    [found] = (block for block in blocks if holding in block)
    return found


def despur_commands(page):
    """The arguments of each `despur` command in a page's blocks of shell code."""
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").replace("&&", "\n").splitlines()
    commands = (shlex.split(line, comments=True) for line in lines)
    return [words[1:] for words in commands if words[:1] == ["despur"]]


def install_plugins(folder):
    """The docs' term and task, laid out in a folder as pip would install them."""
    (folder / "focal.py").write_text(example("python.md", "class Focal("))
    (folder / "parity.py").write_text(example("python.md", "class Parity("))
    points = example("python.md", "entry-points", "toml")
    about = folder / "own-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: own\nVersion: 1\n")
    (about / "entry_points.txt").write_text(re.sub(r'project\.entry-points\.|"', "", points))
