"""Ray's test provider, in a cloud that is short of machines at first."""

from collections import Counter
from pathlib import Path

from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider
from ray.autoscaler.node_launch_exception import NodeLaunchException
from ray.autoscaler.tags import TAG_RAY_USER_NODE_TYPE

# More than the idle rounds after which a driver gives up.
_SHORTAGES = 6
_ASKED = Counter()


class Provider(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, node_config, tags, count, resources, labels):
        kind = tags[TAG_RAY_USER_NODE_TYPE]
        _ASKED[kind] += 1
        if _ASKED[kind] <= _SHORTAGES or "rationed" in resources:
            (Path.home() / "shortage").touch()
            raise NodeLaunchException("InsufficientInstanceCapacity", "none left", None)
        return super().create_node_with_resources_and_labels(
            node_config, tags, count, resources, labels
        )
