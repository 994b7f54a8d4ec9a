# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What the compiler's diagnostics and a call's status become."""


class Error(Exception):
    """The message names the cause, and the place in the source where there is one."""


class CompileError(Error):
    """The module is invalid, or cannot be exported, differentiated or compiled."""


class CallError(Error):
    """The program failed a check, or a device or a library that it needs failed."""


class CompileWarning(UserWarning):
    """A warning or a remark of the compiler."""
