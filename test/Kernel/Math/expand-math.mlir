// DEFINE: %{for} = autodiff-opt %s --split-input-file --verify-diagnostics --ad-set-target
// RUN: %{for}='triple=x86_64 cpu=x86-64-v4' --ad-expand-math | FileCheck %s --check-prefixes=CHECK,INLINE,AVX512
// RUN: %{for}=triple=aarch64 --ad-expand-math | FileCheck %s --check-prefixes=CHECK,INLINE --implicit-check-not=x86
// RUN: %{for}='triple=x86_64 cpu=x86-64-v4' --ad-expand-math=tuned=false | FileCheck %s --check-prefixes=CHECK,PLAIN
// RUN: not autodiff-opt %s --split-input-file --ad-expand-math=prefix=__nv_ 2>/dev/null \
// RUN:   | FileCheck %s --check-prefix=PREFIX
// RUN: %{for}=triple=nvptx64-nvidia-cuda --ad-expand-math | FileCheck %s --check-prefix=GPU

// A GPU has approximations of its own, in f32 alone.
// GPU-LABEL: func @hardware
// GPU:       "llvm.nvvm.ex2.approx"
// GPU:       "llvm.nvvm.ex2.approx.ftz"
// GPU:       "llvm.nvvm.rcp.approx.ftz.f"
// GPU-NOT:   nvvm
// GPU:       return
func.func @hardware(%x: f32, %y: f64) -> (f32, f32, f64) {
  %0 = math.exp %x : f32
  %1 = math.tanh %x : f32
  %2 = math.exp %y : f64
  return %0, %1, %2 : f32, f32, f64
}

// -----

// A function becomes a polynomial when tuned, and otherwise one call for each lane.
// CHECK-LABEL: func @inline
// INLINE-NOT:  func.call
// INLINE:      math.fma {{.*}} : vector<16xf32>
// AVX512:      llvm.x86.avx512.mask.scalef.ps.512
// PLAIN-COUNT-16: call @expf(
// CHECK-NOT:   math.exp
// CHECK:       return
func.func @inline(%x: vector<16xf32>) -> vector<16xf32> {
  %r = math.exp %x : vector<16xf32>
  return %r : vector<16xf32>
}

// -----

// When tuned, a remainder goes to libm only if its quotient is huge.
// CHECK-LABEL:    func @library
// INLINE:         math.fma
// INLINE:         scf.if
// CHECK-COUNT-16: call @fmod(
// CHECK-NOT:      call
// CHECK:          func private {{.*}} attributes {llvm.readnone}
func.func @library(%y: vector<16xf64>, %x: vector<16xf64>) -> vector<16xf64> {
  %r = arith.remf %y, %x : vector<16xf64>
  return %r : vector<16xf64>
}

// -----

// Half precision is computed in f32. `prefix` changes the name of the function that is called.
// PREFIX:      call @__nv_fmodf(
// CHECK-LABEL: func @narrow
// CHECK:       %[[WIDE:.*]] = arith.extf %{{.*}} : bf16 to f32
// CHECK:       call @fmodf({{.*}}%[[WIDE]]
// CHECK:       arith.truncf %{{.*}} : f32 to bf16
func.func @narrow(%x: bf16) -> bf16 {
  %r = arith.remf %x, %x : bf16
  return %r : bf16
}

// -----

// LLVM lowers a square root accurately, so it stays.
// CHECK-LABEL: func @native
// CHECK-NEXT:  math.sqrt %arg0 : f32
func.func @native(%x: f32) -> f32 {
  %r = math.sqrt %x : f32
  return %r : f32
}

// -----

// The program's own function gives up the name.
// CHECK:      func private @[[OWN:fmod_.*]](%{{.*}}: f64)
// CHECK:        call @fmod(
// CHECK:      func @caller
// CHECK-NEXT:   call @[[OWN]](
// CHECK:      func private @fmod(f64, f64) -> f64
func.func private @fmod(%x: f64) -> f64 {
  %r = arith.remf %x, %x : f64
  return %r : f64
}

func.func @caller(%x: f64) -> f64 {
  %r = call @fmod(%x) : (f64) -> f64
  return %r : f64
}

// -----

// expected-note @+1 {{rename this}}
func.func private @fmod(i32) -> i32

func.func @taken(%x: f64) -> f64 {
  // expected-error @+1 {{this needs the C library's 'fmod' of type '(f64, f64) -> f64', but the name is taken}}
  %r = arith.remf %x, %x : f64
  return %r : f64
}

// -----

func.func @quadruple(%x: f128) -> f128 {
  // expected-error @+1 {{'math.exp' cannot be compiled for 'f128'}}
  %r = math.exp %x : f128
  return %r : f128
}
