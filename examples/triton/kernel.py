"""Compiles one Triton kernel for an AMD GPU. It needs no GPU, since nothing is launched."""

import os

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def gated_gelu(gate, value, result, length):
    index = tl.program_id(0) * 2048 + tl.arange(0, 2048)
    inside = index < length
    x = tl.load(gate + index, mask=inside).to(tl.float32)
    y = tl.load(value + index, mask=inside)
    tl.store(result + index, x * tl.sigmoid(1.702 * x) * y, mask=inside)


signature = {"gate": "*fp16", "value": "*fp16", "result": "*fp32", "length": "i32"}
target = GPUTarget("hip", os.environ.get("GPUBISECT_ARCH", "gfx942"), 64)
triton.compile(ASTSource(gated_gelu, signature), target=target)
