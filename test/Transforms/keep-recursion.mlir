// RUN: autodiff-opt %s --ad-keep-recursion | FileCheck %s

// CHECK: @even() attributes {no_inline}
func.func private @even() {
  call @odd() : () -> ()
  call @leaf() : () -> ()
  return
}

// CHECK: @odd() attributes {no_inline}
func.func private @odd() {
  call @even() : () -> ()
  return
}

// CHECK: @leaf() {
func.func private @leaf() {
  return
}
