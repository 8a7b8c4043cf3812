import os
import re
import subprocess
import sys
from pathlib import Path

import despur
from support.examples import ROOT, example


def test_the_tutorials_commands_repair_its_model(real_data, tmp_path):
    (tmp_path / "CEBaB-v1.1.zip").symlink_to(next(real_data.rglob("CEBaB-v1.1.zip")))
    subprocess.run(
        [sys.executable, "-c", example("tutorial.md", "zipfile")], cwd=tmp_path, check=True
    )
    commands = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    # Other tests run beside it, and threads would then only contend.
    script = "".join(commands).replace("--in-process", "--in-process --set train.threads=1")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"despur init reviews.csv .*--attribute service", done.stdout)
    rows = despur.results(tmp_path / "studies/job")["conditions"][0]["rows"]
    worst = {
        r["arm"]: r for r in rows if (r["split"], r["metric"]) == ("test", "worst_group_accuracy")
    }
    assert list(worst) == ["untouched", "threshold", "dfr"]
    assert worst["dfr"]["difference"]["mean"] > 0.1
