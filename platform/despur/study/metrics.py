"""What a metric's name says about it.

A metric is a share from 0 to 1 of which more is better, with two exceptions. A name that ends in
`gap` is a signed share, and one that starts with `bias` is a plain number. For both, nearer zero is
better. A name with a slash is a detail, and a share unless it is `bias_of/...`.
"""


def is_detail(metric: str) -> bool:
    return "/" in metric


def nearer_zero(metric: str) -> bool:
    return not is_share(metric) or (not is_detail(metric) and metric.endswith("gap"))


def is_share(metric: str) -> bool:
    # Before a slash may stand a user's label, such as "biased".
    return not metric.startswith("bias_of/" if is_detail(metric) else "bias")


def possible(metric: str, low: float, high: float) -> tuple[float, float]:
    """The ends of a score's interval, cut to what the metric can be."""
    return (low, high) if nearer_zero(metric) else (max(0.0, low), min(1.0, high))


def shown(metric: str, value: float, sign: str = "") -> str:
    """A share in percent. `sign` is "+" for a difference."""
    # A score that rounds to zero loses its minus. A difference keeps it, to show which side it is.
    sign = sign or "z"
    return f"{100 * value:{sign}.1f}" if is_share(metric) else f"{value:{sign}.3f}"


def label(split: str, metric: str) -> str:
    return split if metric == "accuracy" else f"{split}/{metric}"


def parts(name: str) -> tuple[str, str]:
    """The split and the metric of a SPLIT/METRIC."""
    split, _, metric = name.partition("/")
    return split, metric
