"""Python runs this at its start. See lit.cfg.py."""

import os

if "libclang_rt.asan" in os.environ.get("LD_PRELOAD", ""):
    os.environ["FOR_PYTHON"] = " ".join(f"{name}={os.environ.pop(name)}" for name in ("LD_PRELOAD", "LSAN_OPTIONS"))
