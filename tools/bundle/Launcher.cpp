//===- Launcher.cpp - Starts a tool of the bundle -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

int AUTODIFF_MAIN(int argc, char **argv);

int main(int argc, char **argv) { return AUTODIFF_MAIN(argc, argv); }
