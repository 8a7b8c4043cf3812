"""`ray_cluster.yaml`, as Ray reads it. Nothing here launches it."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.xdist_group("cluster-file")

# In a process of its own, since importing Ray fixes settings that embedded Ray needs to choose.
_VALIDATE = """
import json, yaml
from ray.autoscaler._private.util import prepare_config, validate_config
config = prepare_config(yaml.safe_load(open("ray_cluster.yaml")))
validate_config(config)
from ray.autoscaler.sdk import get_docker_host_mount_location
config["on_the_host"] = get_docker_host_mount_location(config["cluster_name"])
print(json.dumps(config))
"""


@pytest.fixture(scope="module")
def config():
    """With Ray's defaults filled in, which are what would open the cluster."""
    output = subprocess.check_output([sys.executable, "-c", _VALIDATE], cwd=ROOT)
    return json.loads(output.splitlines()[-1])


def start_words(config, node):
    [command] = (c for c in config[f"{node}_start_ray_commands"] if "ray start" in c)
    return shlex.split(command)


def test_no_port_is_open_to_the_world_and_a_token_guards_the_rest(config):
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in start_words(config, "head")
    assert not re.search(r"0\.0\.0\.0|::/0", json.dumps(config))
    # For a node type without one, Ray makes a group that lets the world reach SSH.
    for kind in config["available_node_types"].values():
        assert kind["node_config"]["SecurityGroupIds"]


@pytest.mark.parametrize("node", ["head", "worker"])
def test_no_usage_is_reported(config, node):
    words = start_words(config, node)
    assert "RAY_USAGE_STATS_ENABLED=0" in words
    assert "RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/" in words


def test_the_head_stays_and_trains_nothing_while_spot_gpus_come_and_go(config):
    kinds = dict(config["available_node_types"])
    head = kinds.pop(config["head_node_type"])
    assert head["resources"] == {"CPU": 0}
    assert "InstanceMarketOptions" not in head["node_config"]
    assert "--autoscaling-config=~/ray_bootstrap_config.yaml" in start_words(config, "head")
    [worker] = kinds.values()
    assert worker["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
    assert worker["resources"]["GPU"] >= 1
    assert worker["min_workers"] == 0 < worker["max_workers"]
    assert 0 < config["idle_timeout_minutes"] <= 10
    assert config["provider"]["cache_stopped_nodes"] is False


def test_the_image_has_the_ray_that_is_tested(config):
    [ray] = re.findall(r"^ray==(.+)$", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    assert config["docker"]["image"] == f"rayproject/ray:{ray}-py311-gpu"


def test_every_node_installs_this_checkout_and_gets_all_that_the_build_reads(config):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {"pyproject.toml", "constraints.txt", project["project"]["readme"]}
    needed |= {Path(path).parts[0] for path in [*wheel["packages"], *wheel["force-include"]]}
    assert config["file_mounts"] == {f"~/despur/{name}": f"./{name}" for name in needed}
    for node in ("head", "worker"):
        assert config[f"{node}_setup_commands"][0].endswith("constraints.txt ~/despur")


def test_changed_files_reach_the_container_and_it_stays_up(config, tmp_path):
    """`docker` is a stand-in that only knows `exec`, and runs the command here."""
    (docker := tmp_path / "docker").write_text(
        '#!/bin/sh\n[ "$1" = exec ] || exit 1\n'
        f'while [ "$1" != {config["docker"]["container_name"]} ]; do shift; done; shift; exec "$@"'
    )
    docker.chmod(0o755)
    host, container = tmp_path / "host/~/despur", tmp_path / "container/despur"
    host.mkdir(parents=True)
    container.mkdir(parents=True)
    files = [Path(path).name for path in config["file_mounts"].values() if (ROOT / path).is_file()]
    for name in files:
        (host / name).write_text("old")
        (container / name).hardlink_to(host / name)
    # rsync puts a new file in the place of one that has changed.
    (host / "constraints.txt").unlink()
    (host / "constraints.txt").write_text("new")

    [_, command] = config["initialization_commands"]
    command = command.replace("/tmp/new", f"{tmp_path}/new")
    command = command.replace("/home/ray", str(container.parent))
    command = command.replace(config["on_the_host"], f"{tmp_path}/host")
    subprocess.run(["bash", "-c", command], env={"PATH": f"{tmp_path}:{os.defpath}"}, check=True)
    expected = dict.fromkeys(files, "old") | {"constraints.txt": "new"}
    assert {name: (container / name).read_text() for name in files} == expected
    assert all(name in command for name in files)
    # With this, Ray would not run those commands again when only a file has changed.
    assert not config.get("file_mounts_sync_continuously")
