// RUN: autodiff-opt %s --autodiff-reverse="entry=f mode=vjp wrt=0" --split-input-file --verify-diagnostics=only-expected

func.func @f(%x: f32) -> (f32, index) {
  %cell = memref.alloca() : memref<f32>
  // expected-error @below {{'memref.store' op puts an active value in memory}}
  memref.store %x, %cell[] : memref<f32>
  // expected-note @below {{not raised to tensors: 'memref.extract_aligned_pointer_as_index' lets the address of a buffer escape}}
  %address = memref.extract_aligned_pointer_as_index %cell : memref<f32> -> index
  // expected-note @below {{it comes back through 'memref.load' here}}
  %0 = memref.load %cell[] : memref<f32>
  return %0, %address : f32, index
}

// -----

func.func private @blas(memref<4xf32>)
// expected-error @below {{cannot differentiate in argument 0 of @f, since a tensor cannot stand for it there}}
func.func @f(%x: memref<4xf32>) {
  // expected-note @below {{passes a buffer to a function that has no body}}
  call @blas(%x) : (memref<4xf32>) -> ()
  return
}

// -----

func.func @f(%x: f32) -> memref<4xf32> {
  %out = memref.alloc() : memref<4xf32>
  // expected-error @below {{this puts an active value in memory that has no shadow: result 0 of @f}}
  linalg.fill ins(%x : f32) outs(%out : memref<4xf32>)
  return %out : memref<4xf32>
}

// -----

func.func @f(%x: vector<4xf32>) -> vector<8xf16> {
  // expected-error @below {{has no gradient rule}}
  // expected-note @below {{'vector.bitcast' has no form on tensors}}
  %0 = vector.bitcast %x : vector<4xf32> to vector<8xf16>
  return %0 : vector<8xf16>
}

// -----

func.func @f(%x: f32) -> f16 {
  %c0 = arith.constant 0 : index
  %bytes = memref.alloca() : memref<4xi8>
  // expected-note @below {{'memref.view' takes bytes that may also be used as another type}}
  %wide = memref.view %bytes[%c0][] : memref<4xi8> to memref<f32>
  %narrow = memref.view %bytes[%c0][] : memref<4xi8> to memref<f16>
  // expected-error @below {{'memref.store' op puts an active value in memory}}
  memref.store %x, %wide[] : memref<f32>
  %0 = memref.load %narrow[] : memref<f16>
  return %0 : f16
}

// -----

func.func @f(%x: f16, %scale: f8E8M0FNU) -> f32 {
  // expected-error @below {{has no gradient rule; lower it with --arith-expand}}
  %0 = arith.scaling_extf %x, %scale : f16, f8E8M0FNU to f32
  return %0 : f32
}

// -----

!q = !quant.uniform<i8:f32, 0.5>
func.func @f(%x: f32) -> f32 {
  // expected-error @below {{where no gradient can follow it; lower it with --lower-quant-ops}}
  %0 = quant.qcast %x : f32 to !q
  %1 = quant.dcast %0 : !q to f32
  return %1 : f32
}

// -----

func.func @f(%x: memref<4xf32>) {
  return
}
func.func @g(%x: memref<4xf32>) {
  // expected-error @below {{its type should be '(memref<4xf32>, memref<4xf32>) -> ()'}}
  autodiff.vjp @f(%x), wrt = [0] : (memref<4xf32>) -> ()
  return
}
