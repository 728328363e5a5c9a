import sys

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

# Debug information for torch's headers takes longer to write than the kernel takes to compile.
FLAGS = [] if sys.platform == "win32" else ["-O1", "-g0"]

setup(
    ext_modules=[CppExtension("tdreturns._C", ["csrc/scan.cpp"], extra_compile_args=FLAGS)],
    cmdclass={"build_ext": BuildExtension.with_options(use_ninja=False)},
)
