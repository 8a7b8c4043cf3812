"""Chooses the device and the precision, and makes a process compute repeatably."""

import ctypes
import os
import platform
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Literal

import torch

from despur.errors import InputError, StudyError

TrainingPrecision = Literal["fp32", "bf16"]
Precision = Literal[TrainingPrecision, "mixed"]
"""`mixed` is for scoring: bf16 below the head, and then fp32 for the rows that are close."""

_NVIDIA = "0x10de"
_CONTEXT_BYTES = 1 << 30
"""Allowed for CUDA's own use in each process, which torch doesn't count."""


def best_device() -> torch.device:
    return torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")


def training_device(for_the_cpu: str) -> torch.device:
    """The best device, unless that is the CPU only because torch can't use the machine's GPU.

    `for_the_cpu` tells the user how to ask for the CPU.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        device = best_device()
    if device.type == "cuda" or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return device
    causes = [str(warning.message) for warning in caught if "too old" in str(warning.message)]
    if not (causes or torch.cuda.device_count() or _has_nvidia_card()):
        return device
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:
        causes.append(str(error))
    cause = f" ({' '.join(causes[0].split())[:300]})" if causes else ""
    raise InputError(
        f"this machine has a GPU, but torch {torch.__version__} can't use it{cause}. Install a "
        f"CUDA build of torch that suits the driver, or update the driver. To use the CPU, "
        f"{for_the_cpu}"
    )


def usable_device() -> torch.device:
    """The same, for a command that has no job."""
    return training_device("set CUDA_VISIBLE_DEVICES to nothing")


def _has_nvidia_card() -> bool:
    if (tool := shutil.which("nvidia-smi")) is None:
        return any(Path("/dev").glob("nvidia[0-9]*"))
    try:
        listed = subprocess.run([tool, "-L"], capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return True
    if listed.returncode == 0 or "No devices" in listed.stdout:
        return bool(listed.stdout.strip()) and "No devices" not in listed.stdout
    # The driver is broken, or this is an image for GPUs on a machine that has none.
    vendors = (path.read_text().strip() for path in Path("/sys/bus/pci/devices").glob("*/vendor"))
    return "mismatch" in listed.stdout + listed.stderr or _NVIDIA in vendors


def device_for(gpus: float) -> torch.device:
    """The device of a run that was given this share of a GPU."""
    if gpus and torch.cuda.is_available():
        return best_device()
    # Ray can be told of GPUs that don't exist, which is how scheduling is tested.
    if gpus and not os.environ.get("DESPUR_LOGICAL_GPUS"):
        raise StudyError(
            f"a run was given a GPU, but torch {torch.__version__} sees none; install a CUDA build "
            "that suits the driver, or set resources.gpus to 0"
        )
    return torch.device("cpu")


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()})"


def peak_memory_share(device: torch.device) -> float | None:
    """Of the card's memory, since the peak was last reset, with what a process needs besides."""
    if device.type != "cuda":
        return None
    total = torch.cuda.get_device_properties(device).total_memory
    return float((torch.cuda.max_memory_reserved(device) + _CONTEXT_BYTES) / total)


def best_precision(device: torch.device, *, narrow: bool = False) -> TrainingPrecision:
    """bf16 where the hardware has it. Emulated, it is many times slower than fp32.

    A CPU compiles its bf16 kernels anew for each shape, which a `narrow` encoder never earns back.
    """
    if device.type == "cuda":
        faster = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities()
        faster = not narrow and bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return "bf16" if faster else "fp32"


def autocast(device: torch.device, precision: Precision) -> AbstractContextManager[object]:
    return nullcontext() if precision == "fp32" else torch.autocast(device.type, torch.bfloat16)


def configure(device: torch.device, threads: int) -> None:
    """Sets all the process-wide state that a run's result depends on."""
    torch.set_num_threads(threads)
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    _keep_freed_memory()


@contextmanager
def settings_kept() -> Iterator[None]:
    """For training inside someone else's program, which gets its own state of torch back."""
    threads, deterministic = torch.get_num_threads(), torch.are_deterministic_algorithms_enabled()
    cards = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    try:
        with torch.random.fork_rng(cards), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.use_deterministic_algorithms(deterministic)


def seed_torch(device: torch.device, seed: int) -> None:
    """Like `torch.manual_seed`, but cheap enough to call at every step."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def _keep_freed_memory() -> None:
    # glibc gives large blocks back to the system, so each step would fault its tensors in again.
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, -1)
