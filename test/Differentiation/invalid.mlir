// RUN: autodiff-opt %s --autodiff-reverse=entry=f --allow-unregistered-dialect --split-input-file \
// RUN:   --verify-diagnostics=only-expected

// expected-note @below {{its operand 0 is this active argument}}
func.func @f(%x: f32) -> f32 {
  // expected-error @below {{'other.op' op has no gradient rule}}
  %0 = "other.op"(%x) : (f32) -> f32
  // expected-note @below {{the gradient comes to its result from 'math.sin' here}}
  %1 = math.sin %0 : f32
  return %1 : f32
}

// -----

func.func private @external(f32) -> f32
func.func @f(%x: f32) -> f32 {
  // expected-error @below {{@external has no body; give it a rule with 'autodiff.bprop'}}
  %0 = call @external(%x) : (f32) -> f32
  return %0 : f32
}

// -----

// expected-error @below {{the signature of the rule @rule should be '(f32, i32, f32, f32) -> f32'}}
func.func private @rule(f32, f32) -> f32
// expected-note @below {{the rule is named here}}
func.func private @f(f32, i32) -> f32 attributes {autodiff.bprop = @rule}

// -----

// expected-error @below {{the rule @missing of @f is not a function}}
func.func private @f(f32) -> f32 attributes {autodiff.bprop = @missing}

// -----

func.func @f(%x: f32) -> f32 {
  // expected-error @below {{this request reaches itself}}
  %r:2 = autodiff.grad @f(%x), wrt = [0] : (f32) -> (f32, f32)
  return %r#1 : f32
}

// -----

// expected-error @below {{@f has no argument to differentiate in}}
func.func @f(%i: i32) -> f32 {
  %0 = arith.sitofp %i : i32 to f32
  return %0 : f32
}

// -----

// expected-error @below {{has the unknown attribute 'autodiff.brop'}}
func.func private @f(f32) -> f32 attributes {autodiff.brop = @f}

// -----

func.func @f(%x: f32, %i: index) -> f32 {
  // expected-error @below {{expects a positive integer for 'autodiff.checkpoints'}}
  scf.for %j = %i to %i step %i {
  } {autodiff.checkpoints = 0}
  return %x : f32
}

// -----

func.func @f(%x: f32, %address: i64) -> f32 {
  %pointer = llvm.inttoptr %address : i64 to !llvm.ptr
  // expected-error @below {{'llvm.store' op puts an active value in memory}}
  llvm.store %x, %pointer : f32, !llvm.ptr
  return %x : f32
}
