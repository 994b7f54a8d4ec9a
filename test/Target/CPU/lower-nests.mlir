// DEFINE: %{lower} = autodiff-opt %s --split-input-file --verify-diagnostics --ad-set-target='triple=x86_64 cpu=x86-64-v3' --ad-lower-nests
// RUN: %{lower} | FileCheck %s --check-prefixes=CHECK,SCALAR --implicit-check-not=' ad_kernel.'
// RUN: %{lower}=vectorize | FileCheck %s --check-prefixes=CHECK,VECTOR --implicit-check-not=' ad_kernel.'

// A map becomes a loop. With vectors, a masked step handles what is left at the end.
// CHECK-LABEL: @map
// SCALAR: scf.for %[[I:.*]] = %c0 to %arg2 step %c1
// SCALAR-NEXT: %[[V:.*]] = memref.load %arg0[%[[I]]]
// SCALAR-NEXT: %[[R:.*]] = arith.negf %[[V]] : f32
// SCALAR-NEXT: memref.store %[[R]], %arg1[%[[I]]]
// VECTOR: scf.for
// VECTOR: %[[V:.*]] = vector.load %arg0
// VECTOR: %[[R:.*]] = arith.negf %[[V]] : vector<{{[0-9]+}}xf32>
// VECTOR: vector.store %[[R]], %arg1
// VECTOR: vector.maskedload %arg0
// VECTOR: vector.maskedstore %arg1
func.func @map(%x: memref<?xf32>, %y: memref<?xf32>, %n: index) {
  ad_kernel.nest (%i) in (%n) {
    %v = memref.load %x[%i] : memref<?xf32>
    %r = arith.negf %v : f32
    ad_kernel.store assign %r, %y[%i] : memref<?xf32>
  }
  return
}

// A combining store becomes a load, an op and a store. Vectors sum each lane, and update the total once.
// CHECK-LABEL: @sum
// SCALAR: %[[V:.*]] = memref.load %arg0
// SCALAR-NEXT: %[[OLD:.*]] = memref.load %arg1[%{{.*}}]
// SCALAR-NEXT: %[[NEW:.*]] = arith.addf %[[OLD]], %[[V]]
// SCALAR-NEXT: memref.store %[[NEW]], %arg1[%{{.*}}]
// VECTOR: scf.for
// VECTOR-NEXT: %[[V:.*]] = vector.load %arg0
// VECTOR: arith.addf %{{.*}}, %[[V]] : vector<
// VECTOR-NOT: %arg1
// VECTOR: %[[SUM:.*]] = vector.extract
// VECTOR-NEXT: %[[OLD:.*]] = memref.load %arg1
// VECTOR-NEXT: %[[NEW:.*]] = arith.addf %[[OLD]], %[[SUM]]
// VECTOR-NEXT: memref.store %[[NEW]], %arg1
func.func @sum(%x: memref<1024xf32>, %total: memref<1xf32>) {
  %c0 = arith.constant 0 : index
  ad_kernel.nest (%i) in (1024) {
    %v = memref.load %x[%i] : memref<1024xf32>
    ad_kernel.store addf %v, %total[%c0] : memref<1xf32>
  }
  return
}

// A recurrence stays scalar. Tuned code passes its state in a register.
// CHECK-LABEL: @recurrence
// CHECK-NOT: vector
// VECTOR: scf.for {{.*}} iter_args(%[[STATE:.*]] = %{{.*}}) -> (f32)
// VECTOR-NEXT: %[[NEXT:.*]] = math.cos %[[STATE]]
// VECTOR: scf.yield %[[NEXT]]
// CHECK-NOT: vector
func.func @recurrence(%state: memref<1xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  ad_kernel.nest (%i) in (%n) attributes {ordered = array<i64: 0>} {
    %old = memref.load %state[%c0] : memref<1xf32>
    %new = math.cos %old : f32
    ad_kernel.store assign %new, %state[%c0] : memref<1xf32>
  }
  return
}

// An index into an axis of extent 1 stays at 0.
// CHECK-LABEL: @broadcast
// CHECK: %[[IS_ONE:.*]] = arith.cmpi eq, %arg2, %c1
// CHECK: arith.select %[[IS_ONE]], %c0, %arg0
func.func @broadcast(%i: index, %from: index, %to: index) -> index {
  %r = ad_kernel.broadcast_index %i from %from to %to
  return %r : index
}

// -----

func.func @on_tensors(%init: tensor<8xf32>, %v: f32) -> tensor<8xf32> {
  // expected-error @below {{must be bufferized first}}
  %r = ad_kernel.nest (%i) in (8) outs(%d = %init : tensor<8xf32>) {
    ad_kernel.store assign %v, %d[%i] : memref<8xf32>
  }
  return %r : tensor<8xf32>
}

// -----

// Without AVX-512, a known remainder is cut into pieces that need no masks. A reversed read needs no gather.
// CHECK-LABEL: @pieces
// VECTOR-NOT: vector.gather
// VECTOR: vector.shuffle %{{.*}} [15, 14, 13, 12, 11, 10, 9, 8]
// VECTOR: vector.store {{.*}} vector<8xf32>
// VECTOR: vector.store {{.*}} vector<2xf32>
// VECTOR: vector.store {{.*}} vector<1xf32>
func.func @pieces(%x: memref<27xf32>, %y: memref<27xf32>) {
  %last = arith.constant 26 : index
  ad_kernel.nest (%i) in (27) {
    %j = arith.subi %last, %i : index
    %v = memref.load %x[%j] : memref<27xf32>
    ad_kernel.store assign %v, %y[%i] : memref<27xf32>
  }
  return
}

// -----

// A costly arm is skipped if no lane selects it.
// CHECK-LABEL: @costly_arm
// VECTOR: scf.if {{.*}} -> (vector<16xf32>)
// VECTOR-NEXT: math.sin
func.func @costly_arm(%x: memref<64xf32>, %y: memref<64xf32>, %limit: f32) {
  ad_kernel.nest (%i) in (64) {
    %v = memref.load %x[%i] : memref<64xf32>
    %large = arith.cmpf ogt, %v, %limit : f32
    %s = math.sin %v : f32
    %l = math.log %s : f32
    %e = math.erf %l : f32
    %r = arith.select %large, %e, %v : f32
    ad_kernel.store assign %r, %y[%i] : memref<64xf32>
  }
  return
}

// -----

// What only two fall-backs need is repeated in each, and so skipped with them.
// CHECK-LABEL: @shared_by_fall_backs
// VECTOR-NOT: math.absf
// VECTOR: scf.if {{.*}} -> (vector<16xf32>)
// VECTOR: math.absf
// VECTOR-NEXT: math.sin
// VECTOR: scf.if {{.*}} -> (vector<16xf32>)
// VECTOR: math.absf
// VECTOR-NEXT: math.cos
func.func @shared_by_fall_backs(%x: memref<64xf32>, %y: memref<64xf32>, %limit: f32) {
  ad_kernel.nest (%i) in (64) {
    %v = memref.load %x[%i] : memref<64xf32>
    %small = arith.cmpf olt, %v, %limit : f32
    %shared = math.absf %v : f32
    %0 = math.sin %shared : f32
    %1 = math.log %0 : f32
    %2 = math.erf %1 : f32
    %first = arith.select %small, %v, %2 : f32
    %3 = math.cos %shared : f32
    %4 = math.log %3 : f32
    %5 = math.erf %4 : f32
    %second = arith.select %small, %limit, %5 : f32
    %r = arith.addf %first, %second : f32
    ad_kernel.store assign %r, %y[%i] : memref<64xf32>
  }
  return
}

// -----

// Only the first vector of a shifted read tests for the border.
// CHECK-LABEL: @interior
// VECTOR: vector.maskedload %arg0
// VECTOR: scf.for %{{.*}} = %c16{{.*}} to %c256
// VECTOR-NOT: scf.if
// VECTOR: %[[V:.*]] = vector.load %arg0
// VECTOR-NEXT: vector.store %[[V]], %arg1
func.func @interior(%x: memref<255xf32>, %y: memref<256xf32>, %border: f32) {
  %c1 = arith.constant 1 : index
  %size = arith.constant 255 : index
  ad_kernel.nest (%i) in (256) {
    %j = arith.subi %i, %c1 : index
    %inside = arith.cmpi ult, %j, %size : index
    %v = scf.if %inside -> f32 {
      %0 = memref.load %x[%j] : memref<255xf32>
      scf.yield %0 : f32
    } else {
      scf.yield %border : f32
    }
    ad_kernel.store assign %v, %y[%i] : memref<256xf32>
  }
  return
}

// An optional branch runs without masks if any lane takes it.
// CHECK-LABEL: @optional
// VECTOR: scf.if
// VECTOR-NOT: masked
// VECTOR: vector.store {{.*}} %arg1
func.func @optional(%x: memref<64xf32>, %y: memref<64xf32>) {
  %zero = arith.constant 0.0 : f32
  ad_kernel.nest (%i) in (64) {
    %v = memref.load %x[%i] : memref<64xf32>
    %counts = arith.cmpf une, %v, %zero : f32
    scf.if %counts {
      ad_kernel.store addf %v, %y[%i] : memref<64xf32>
    } {ad_kernel.optional}
  }
  return
}

// Vectors of bf16 move as integers.
// CHECK-LABEL: @bfloat
// VECTOR: ad_kernel.view
// VECTOR: vector.load {{.*}} vector<{{[0-9]+}}xi16>
// VECTOR: ad_kernel.view
// VECTOR: vector.store {{.*}} vector<{{[0-9]+}}xi16>
func.func @bfloat(%x: memref<64xbf16>, %y: memref<64xbf16>) {
  ad_kernel.nest (%i) in (64) {
    %v = memref.load %x[%i] : memref<64xbf16>
    ad_kernel.store assign %v, %y[%i] : memref<64xbf16>
  }
  return
}

// -----

// Complex numbers are taken apart, also to divide them.
// CHECK-LABEL: @complex_quotient
// SCALAR: complex.div
// VECTOR-COUNT-3: {{ }}ad_kernel.view
// VECTOR-NOT: complex.
// VECTOR: arith.divf {{.*}} : vector<4xf64>
// VECTOR-NOT: complex.
// VECTOR: return
func.func @complex_quotient(%x: memref<4xcomplex<f64>>, %y: memref<4xcomplex<f64>>, %out: memref<4xcomplex<f64>>) {
  ad_kernel.nest (%i) in (4) {
    %a = memref.load %x[%i] : memref<4xcomplex<f64>>
    %b = memref.load %y[%i] : memref<4xcomplex<f64>>
    %quotient = complex.div %a, %b : complex<f64>
    ad_kernel.store assign %quotient, %out[%i] : memref<4xcomplex<f64>>
  }
  return
}

// -----

// Every sixth element is picked out of whole vectors.
// CHECK-LABEL: @sixths
// VECTOR-NOT: vector.gather
// VECTOR: vector.load
// VECTOR-NEXT: vector.shuffle
// VECTOR-NOT: vector.gather
// VECTOR: return
func.func @sixths(%x: memref<24xf64>, %out: memref<4xf64>) {
  %c6 = arith.constant 6 : index
  ad_kernel.nest (%i) in (4) {
    %place = arith.muli %i, %c6 : index
    %v = memref.load %x[%place] : memref<24xf64>
    %sin = math.sin %v : f64
    ad_kernel.store assign %sin, %out[%i] : memref<4xf64>
  }
  return
}

// -----

// Stores to adjacent elements are interleaved in registers, and need no scatter.
// CHECK-LABEL: @pairs
// VECTOR-NOT: vector.scatter
// VECTOR: vector.shuffle {{.*}} [0, 4, 2, 5]
// VECTOR: vector.store
// VECTOR: vector.shuffle {{.*}} [0, 6, 2, 7]
// VECTOR: vector.store
// VECTOR-NOT: vector.scatter
func.func @pairs(%x: memref<4xf64>, %out: memref<8xf64>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  ad_kernel.nest (%i) in (4) {
    %v = memref.load %x[%i] : memref<4xf64>
    %sin = math.sin %v : f64
    %cos = math.cos %v : f64
    %even = arith.muli %i, %c2 : index
    %odd = arith.addi %even, %c1 : index
    ad_kernel.store assign %sin, %out[%odd] : memref<8xf64>
    ad_kernel.store assign %cos, %out[%even] : memref<8xf64>
  }
  return
}

// -----

// A costly term is computed in vectors. Lanes may meet, so they add in turn.
// CHECK-LABEL: @costly_scatter
// VECTOR: vector.load
// VECTOR-COUNT-4: memref.store {{.*}}, %arg2
// VECTOR-NOT: vector.scatter
func.func @costly_scatter(%x: memref<64xf64>, %places: memref<64xi64>, %out: memref<8xf64>) {
  ad_kernel.nest (%i) in (64) {
    %v = memref.load %x[%i] : memref<64xf64>
    %sin = math.sin %v : f64
    %place = memref.load %places[%i] : memref<64xi64>
    %j = arith.index_cast %place : i64 to index
    ad_kernel.store addf %sin, %out[%j] : memref<8xf64>
  }
  return
}

// -----

// A sum stays in a register for all steps of the loop around the vectorized one.
// CHECK-LABEL: @plane_sum
// VECTOR: scf.for
// VECTOR-NOT: vector.shuffle
// VECTOR: {{^}}    }
// VECTOR: vector.shuffle
func.func @plane_sum(%x: memref<1000xf32>, %out: memref<1xf32>) {
  %c0 = arith.constant 0 : index
  %c34 = arith.constant 34 : index
  ad_kernel.nest (%y, %i) in (20, 32) {
    %row = arith.muli %y, %c34 : index
    %at = arith.addi %row, %i : index
    %v = memref.load %x[%at] : memref<1000xf32>
    ad_kernel.store addf %v, %out[%c0] : memref<1xf32>
  }
  return
}

// -----

// A shifted read of a buffer that fits one vector is a shuffle.
// CHECK-LABEL: @small_shift
// VECTOR: %[[WHOLE:.*]] = vector.load %arg0{{.*}} vector<7xf32>
// VECTOR-NEXT: vector.shuffle %[[WHOLE]], %[[WHOLE]] [2, 3, 4, 5, 6, 6, 6, 6]
func.func @small_shift(%x: memref<7xf32>, %y: memref<5xf32>) {
  %c2 = arith.constant 2 : index
  ad_kernel.nest (%i) in (5) {
    %j = arith.addi %i, %c2 : index
    %v = memref.load %x[%j] : memref<7xf32>
    %e = math.exp %v : f32
    ad_kernel.store assign %e, %y[%i] : memref<5xf32>
  }
  return
}

// A `while` loop skips a costly arm too.
// CHECK-LABEL: @costly_arm_in_while
// VECTOR: scf.if {{.*}} -> (f32)
// VECTOR-NEXT: math.sin
func.func @costly_arm_in_while(%start: f32, %go: i1, %rare: i1) -> f32 {
  %end = scf.while (%x = %start) : (f32) -> f32 {
    scf.condition(%go) %x : f32
  } do {
  ^bb0(%x: f32):
    %s = math.sin %x : f32
    %l = math.log %s : f32
    %r = arith.select %rare, %l, %x : f32
    scf.yield %r : f32
  }
  return %end : f32
}
