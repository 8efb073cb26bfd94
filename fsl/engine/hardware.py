"""Getting the most from the machine at hand."""

import ctypes
import platform

import torch

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LARGEST_REUSED_BLOCK = 2**30


def has_bfloat16(device_type: str) -> bool:
    """Whether bfloat16 runs natively; where it is emulated it is slower than float32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def reuse_freed_memory() -> None:
    """Stop glibc from handing every large tensor back to the kernel, for the rest of the process.

    Otherwise each training step faults its activations in afresh, which doubles its time on a CPU.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BLOCK)
        mallopt(M_TRIM_THRESHOLD, LARGEST_REUSED_BLOCK)
