"""Checksums of the models that a study stores. Releases up to 0.2.0 stored none."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

CHECKSUMS = "checksums.json"
_KEY = "crc32"


class DamagedModelError(Exception):
    """A stored model isn't what was trained. The message names the file or the evidence."""


def tensor_metadata(tensors: Mapping[str, Tensor]) -> dict[str, str]:
    """For a safetensors file. A second key would make its bytes vary, as their order does."""
    checksum = 0
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode(), checksum)
        checksum = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, checksum)
    return {_KEY: str(checksum)}


def read_tensors(path: Path) -> tuple[dict[str, Tensor], bool]:
    """The tensors, and whether a checksum vouches for them."""
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            metadata = file.metadata() or {}
    except (OSError, SafetensorError):
        raise DamagedModelError(f"{path} is missing or damaged") from None
    if _KEY in metadata and metadata != tensor_metadata(tensors):
        raise DamagedModelError(f"{path} is damaged")
    return tensors, _KEY in metadata


def with_checksums(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files of a folder by name, and last the one that vouches for them."""
    checksums = {name: zlib.crc32(content) for name, content in sorted(files.items())}
    return {**files, CHECKSUMS: json.dumps(checksums, indent=1).encode()}


def read_checked(folder: Path) -> dict[str, bytes]:
    """The files that the folder's checksums vouch for, which must be all that they list."""
    path, files = folder / CHECKSUMS, {}
    try:
        for name, checksum in json.loads(path.read_bytes()).items():
            path = folder / Path(name).name
            files[path.name] = path.read_bytes()
            if zlib.crc32(files[path.name]) != checksum:
                raise DamagedModelError(f"{path} is damaged")
    except (OSError, ValueError, AttributeError):
        raise DamagedModelError(f"{path} is missing or damaged") from None
    return files
