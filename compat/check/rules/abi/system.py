"""Recognises libraries and symbols that come from the system, the toolchain or Python, and not a dependency."""

import re

from compat.model.demangling import is_cpp

# On Linux these version their symbols, so a symbol without a version is not meant for them.
_BASE = re.compile(
    r"lib(c|m|mvec|dl|rt|util|pthread|resolv|nsl|anl|atomic|gcc_s|stdc\+\+|python3.*)\.(so|dylib)|ld-linux|Python$"
    r"|/usr/lib/|/System/"
    r"|(api|ext)-ms-|python3|(vcruntime|msvcp|msvcr|concrt|ucrtbase)"
    r"|(kernel|user|gdi|advapi|shell|ole|oleaut|crypt|secur|ws2_|wsock|comdlg|comctl|imm|opengl|glu|netapi)32\.dll"
    r"|(ntdll|bcrypt|bcryptprimitives|ncrypt|dbghelp|shlwapi|psapi|iphlpapi|userenv|version|winmm|winhttp|wininet"
    r"|rpcrt4|setupapi|mswsock|powrprof|pdh|dxgi|d3d\d+|dwmapi|uxtheme|mf\w*)\.dll"
)
# Those that manylinux promises, and runtimes with a C interface that a machine may have by itself.
_RUNTIME = re.compile(
    r"lib(z|expat|X11|Xext|Xrender|ICE|SM|GL|glib-2\.0|gobject-2\.0|gthread-2\.0|gfortran|quadmath)[.-]"
    r"|(lib)?(gomp|i?omp|vcomp|mkl_|tbb|cuda|cublas|cudnn|cufft|cufile|cupti|curand|cusolver|cusparse|nccl|npp"
    r"|nvcuda|nvcuvid|nvidia-|nvjitlink|nvjpeg|nvml|nvrtc|nvtoolsext|amdhip|hip(blas|fft|rand|rtc|solver|sparse)"
    r"|roc(blas|tx|tracer)|miopen|rccl|sycl|opencl|mpi[._])",
    re.IGNORECASE,
)
_VERSIONED = re.compile(r"lib(gomp|cu[a-z]+|nv[a-zA-Z]+|npp[a-z]+|nccl)\.so")
_SYMBOL = re.compile(
    r"_{0,2}Py[A-Z_]|_?(GOMP|omp|kmp|__kmpc|__cxa|__gxx|_Unwind)_|dyld_stub_binder|_?_?_?cu(da)?[A-Z]"
    r"|_?_Z(T[VISTCH]|GV|Thn\d+_|Tv\d+_n\d+_)?(Z?N[KVRO]*|P?K?)(S[tabsiod]|9__gnu_cxx|10__cxxabiv1)"
    r"|_?objc_|_?OBJC_(META)?CLASS_\$_(NS|MTL|MPS)"
    r"|dl(open|close|sym|error|addr|info)$|pthread_|shm_(open|unlink)$|clock_get"
    r"|_?_Z(n[wa]|d[la])|_?_ZT[IS]P?K?[a-z]$"
)
# A standard template that is instantiated for a library's own type, such as `std::hash<lib::T>`.
_OF_ANOTHER_TYPE = re.compile(r"_?_Z\w*?I\w*?N\d+[A-Za-z]")
_BUNDLED = re.compile(r"-[0-9a-f]{8}\.(?:[\d.]+\.)?so\b|-[0-9a-f]{32}\.dll$")
_NUMBERED_FAMILY = re.compile(r"[A-Za-z]+\d(?=[A-Z])")
_VARIANT = re.compile(r"(-[0-9a-f]{8,32})?(\.\d+)*\.(so|dylib|dll|pyd)\b.*")


def is_base(library: str) -> bool:
    """Whether every machine that runs Python has this library."""
    return bool(_BASE.match(library))


def is_runtime(library: str) -> bool:
    """Whether this library may come from the machine, even if some wheels bundle it."""
    return bool(_RUNTIME.match(library))


def is_bundled(library: str) -> bool:
    """Whether its name has the hash that auditwheel and delvewheel add. No system has such a file."""
    return bool(_BUNDLED.search(library))


def is_known_not_to_define(library: str, symbol: str) -> bool:
    """Whether a library cannot be where an unversioned symbol comes from.

    Runtimes have no C++ interface, and CUDA's libraries version their symbols.
    """
    return is_runtime(library) if is_cpp(symbol) else bool(_VERSIONED.match(library))


def is_system_symbol(symbol: str) -> bool:
    """Whether a symbol belongs to Python's C API, the C++ or Objective-C runtime, OpenMP or CUDA."""
    return bool(_SYMBOL.match(symbol)) and not _OF_ANOTHER_TYPE.match(symbol)


def stem(library: str) -> str:
    """Strip a library's name to `arrow`, from `libarrow.so.1400`, `libarrow.1400.dylib` or `arrow.dll`."""
    return _VARIANT.sub("", library).removeprefix("lib")


def family(library: str) -> str:
    """Give the start that a project's libraries share: `arrow` of `libarrow_python.so`, `Qt6` of `Qt6Core.dll`."""
    numbered = _NUMBERED_FAMILY.match(stem(library))
    return numbered[0] if numbered else stem(library).partition("_")[0]
