"""The dependencies, which are chosen here because no marker tells of musl or free threading.

llvmlite and pygraphviz are asked for only where they have wheels. Elsewhere pip would try to build
them and fail, though the eager library needs neither.
"""

import platform
import sys
import sysconfig

from setuptools import setup

INTEL_MAC = "sys_platform == 'darwin' and platform_machine == 'x86_64'"
WINDOWS_ON_ARM = "sys_platform == 'win32' and platform_machine == 'ARM64'"
MAINSTREAM = (
    "sys_platform == 'linux' and (platform_machine == 'x86_64' or platform_machine == 'aarch64')"
    " or sys_platform == 'darwin' and platform_machine == 'arm64'"
    " or sys_platform == 'win32' and platform_machine == 'AMD64'"
)

musl = sys.platform == "linux" and platform.libc_ver()[0] != "glibc"
free_threaded = sysconfig.get_config_var("Py_GIL_DISABLED")

dependencies = ["numpy>=1.24", "graphviz>=0.20", "tqdm>=4.60", "pypdf>=4"]
if sys.maxsize > 2**32 and not musl:
    if free_threaded:
        dependencies += [f"llvmlite>=0.44; ({MAINSTREAM}) and python_version >= '3.14'"]
    else:
        dependencies += [
            f"llvmlite>=0.44; {MAINSTREAM}",
            f"llvmlite>=0.44,<0.46; {INTEL_MAC} and python_version < '3.14'",
            f"llvmlite>=0.44; {WINDOWS_ON_ARM} and python_version in '3.12 3.13 3.14'",
            f"pygraphviz>=2; {MAINSTREAM} or {INTEL_MAC}",
            f"pillow>=9.1; {MAINSTREAM} or {INTEL_MAC}",  # it makes GIFs of Graphviz's pictures
        ]

setup(install_requires=dependencies)
