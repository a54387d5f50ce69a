"""With this folder on PYTHONPATH, every Python process uses no instructions beyond AVX2, as on most laptops."""

import os

os.environ.update(
    OPENBLAS_CORETYPE="Haswell",
    FAISS_SIMD_LEVEL="AVX2",
    ATEN_CPU_CAPABILITY="avx2",
    ONEDNN_MAX_CPU_ISA="AVX2",
    NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR",
)

import numkong  # after the variables, since libraries read them as they load

for capability in set(numkong.get_capabilities()) - {"serial", "haswell"}:
    numkong.disable_capability(capability)
