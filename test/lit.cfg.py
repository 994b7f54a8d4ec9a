# ruff: noqa: F821
"""Configures lit, which defines `config` before it runs this file."""

import os
import sys

import lit.formats

config.name = "autodiff"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".py", ".test"]
config.excludes = ["lit.cfg.py", "Inputs", "Support"]
config.test_source_root = os.path.join(config.autodiff_source_dir, "test")
config.test_exec_root = os.path.join(config.autodiff_binary_dir, "test")

config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.autodiff_binary_dir, "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
config.environment["PYTHONPATH"] = os.path.join(config.test_source_root, "Support")
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
config.substitutions.append(("%python", f'"{sys.executable}"'))
config.substitutions.append(("%source", config.autodiff_source_dir))
config.substitutions.append(("%cc", config.c_compiler))
config.substitutions.append(("%llvm", os.path.dirname(config.llvm_tools_dir)))
