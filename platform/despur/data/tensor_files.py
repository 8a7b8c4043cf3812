"""Tensors as a safetensors file followed by its CRC-32, written and read without a second copy.

The library's `save` peaks at three times the tensors' size. Its `save_file` needs them all off the
GPU at once, and a local path, where a worker sends a checkpoint to the driver piece by piece.
"""

import json
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
Buffer = bytes | NDArray[np.uint8]

_TYPES = {"BOOL": "bool", "U8": "uint8", "I32": "int32", "I64": "int64"}
_TYPES |= {"BF16": "uint16", "F16": "float16", "F32": "float32", "F64": "float64"}
_NAMES = {np.dtype(kind): name for name, kind in _TYPES.items()}


class DamagedError(Exception):
    """The bytes aren't those that were saved."""


def parts(arrays: Arrays) -> Iterator[Buffer]:
    """The file, piece by piece. A piece may share an array's memory. uint16 stands for bf16."""
    # With the widest numbers first, every array starts at a multiple of its own numbers' size.
    names, header, end = sorted(arrays, key=lambda name: -arrays[name].itemsize), {}, 0
    for name in names:
        array = arrays[name]
        places = [end, end := end + array.nbytes]
        header[name] = {"dtype": _NAMES[array.dtype], "shape": array.shape, "data_offsets": places}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    yield (first := len(text).to_bytes(8, "little") + text)
    check = zlib.crc32(first)
    for name in names:
        piece = np.ascontiguousarray(arrays[name]).reshape(-1).view(np.uint8)
        check = zlib.crc32(piece.data, check)
        yield piece
    yield check.to_bytes(4)


def pack(arrays: Arrays) -> bytes:
    return b"".join(map(memoryview, parts(arrays)))  # type: ignore[arg-type]


def unpack(content: Buffer) -> dict[str, NDArray[Any]]:
    """Views of the content."""
    whole = np.frombuffer(content, np.uint8)
    if len(whole) <= 12 or zlib.crc32(whole[:-4].data).to_bytes(4) != whole[-4:].tobytes():
        raise DamagedError
    start = 8 + int.from_bytes(whole[:8].tobytes(), "little")
    return {
        name: whole[start:][slice(*entry["data_offsets"])]
        .view(_TYPES[entry["dtype"]])
        .reshape(entry["shape"])
        for name, entry in json.loads(whole[8:start].tobytes()).items()
        if name != "__metadata__"
    }


def text_array(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def from_text(array: NDArray[Any]) -> Any:
    return json.loads(array.tobytes())
