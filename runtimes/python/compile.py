"""Boots in place of the driver, to compile the pinned wheels. Set-up takes the archive that it leaves."""

import importlib.util
import os
import py_compile
import shutil
import sys
import zipfile
from pathlib import Path

SITE_PACKAGES = Path(sys.path[-1])
# The files are read-only, so their bytecode cannot go stale.
UNCHECKED = py_compile.PycInvalidationMode.UNCHECKED_HASH

os.mkdir("/usr/bytecode")
with zipfile.ZipFile("/usr/bytecode/all.zip", "w") as archive:
    for source in sorted(SITE_PACKAGES.rglob("*.py")):
        if "_belljar" not in source.parts:
            py_compile.compile(str(source), "/tmp/compiled", doraise=True, invalidation_mode=UNCHECKED)
            cached = Path(importlib.util.cache_from_source(str(source))).relative_to(SITE_PACKAGES)
            archive.writestr(zipfile.ZipInfo(str(cached)), Path("/tmp/compiled").read_bytes())
shutil.rmtree("/usr/local")
