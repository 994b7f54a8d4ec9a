// RUN: autodiff-opt %s --autodiff-reverse | FileCheck %s

// The cotangent of a sequence is a sequence of the same length.
// A request first checks the shape of one that it is given, which yields SEED.

!vector = tensor<4xf64>
!list = !autodiff.seq<!vector>

// Each item gets the item of dout at its position.
// CHECK-LABEL: func.func @make_vjp(
// CHECK-SAME: %[[X:arg0]]:{{.*}} %[[Y:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[STACKED:.*]] = autodiff.seq_to_tensor %[[DOUT]] :
// CHECK-DAG: %[[CHECKED:.*]] = autodiff.expect_shape %[[STACKED]],
// CHECK-DAG: %[[SEED:.*]] = autodiff.tensor_to_seq %[[CHECKED]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.seq_get %[[SEED]], %c0 :
// CHECK-DAG: %[[DY:.*]] = autodiff.seq_get %[[SEED]], %c1 :
// CHECK: return %[[DX]], %[[DY]] :
func.func @make_vjp(%x: !vector, %y: !vector, %dout: !list) -> (!vector, !vector) {
  %out, %dx, %dy = autodiff.vjp @make(%x, %y, %dout), wrt = [0, 1] : (!vector, !vector, !list) -> (!list, !vector, !vector)
  return %dx, %dy : !vector, !vector
}
func.func private @make(%x: !vector, %y: !vector) -> !list {
  %r = autodiff.seq_make %x, %y : !vector
  return %r : !list
}

// dout is added to one item of a sequence of zeros.
// CHECK-LABEL: func.func @get_vjp(
// CHECK-SAME: %[[S:arg0]]:{{.*}} %[[I:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[ITEMS:.*]] = autodiff.seq_to_tensor %[[S]] :
// CHECK-DAG: %[[FLAT:.*]] = autodiff.zeros_like %[[ITEMS]] :
// CHECK-DAG: %[[ZEROS:.*]] = autodiff.tensor_to_seq %[[FLAT]] :
// CHECK-DAG: %[[OLD:.*]] = autodiff.seq_get %[[ZEROS]], %[[I]] :
// CHECK-DAG: %[[NEW:.*]] = autodiff.add %[[OLD]], %[[DOUT]] :
// CHECK-DAG: %[[DS:.*]] = autodiff.seq_set %[[ZEROS]], %[[I]], %[[NEW]] :
// CHECK: return %[[DS]] :
func.func @get_vjp(%s: !list, %i: index, %dout: !vector) -> !list {
  %out, %ds = autodiff.vjp @get(%s, %i, %dout), wrt = [0] : (!list, index, !vector) -> (!vector, !list)
  return %ds : !list
}
func.func private @get(%s: !list, %i: index) -> !vector {
  %r = autodiff.seq_get %s, %i : !list, index
  return %r : !vector
}

// The new item gets dout[i], and the item that it replaced gets 0.
// CHECK-LABEL: func.func @set_vjp(
// CHECK-SAME: %[[S:arg0]]:{{.*}} %[[I:arg1]]:{{.*}} %[[X:arg2]]:{{.*}} %[[DOUT:arg3]]:
// CHECK-DAG: %[[STACKED:.*]] = autodiff.seq_to_tensor %[[DOUT]] :
// CHECK-DAG: %[[CHECKED:.*]] = autodiff.expect_shape %[[STACKED]],
// CHECK-DAG: %[[SEED:.*]] = autodiff.tensor_to_seq %[[CHECKED]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.seq_get %[[SEED]], %[[I]] :
// CHECK-DAG: %[[ZEROS:.*]] = autodiff.zeros_like %[[DX]] :
// CHECK-DAG: %[[DS:.*]] = autodiff.seq_set %[[SEED]], %[[I]], %[[ZEROS]] :
// CHECK: return %[[DS]], %[[DX]] :
func.func @set_vjp(%s: !list, %i: index, %x: !vector, %dout: !list) -> (!list, !vector) {
  %out, %ds, %dx = autodiff.vjp @set(%s, %i, %x, %dout), wrt = [0, 2] : (!list, index, !vector, !list) -> (!list, !list, !vector)
  return %ds, %dx : !list, !vector
}
func.func private @set(%s: !list, %i: index, %x: !vector) -> !list {
  %r = autodiff.seq_set %s, %i, %x : !list, index, !vector
  return %r : !list
}

// The new item gets dout[-1], and the sequence gets dout[0:-1].
// CHECK-LABEL: func.func @append_vjp(
// CHECK-SAME: %[[S:arg0]]:{{.*}} %[[X:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[STACKED:.*]] = autodiff.seq_to_tensor %[[DOUT]] :
// CHECK-DAG: %[[CHECKED:.*]] = autodiff.expect_shape %[[STACKED]],
// CHECK-DAG: %[[SEED:.*]] = autodiff.tensor_to_seq %[[CHECKED]] :
// CHECK-DAG: %[[DX:.*]] = autodiff.seq_get %[[SEED]], %c-1 :
// CHECK-DAG: %[[DS:.*]] = autodiff.seq_slice %[[SEED]], %c0, %c-1, %c1 :
// CHECK: return %[[DS]], %[[DX]] :
func.func @append_vjp(%s: !list, %x: !vector, %dout: !list) -> (!list, !vector) {
  %out, %ds, %dx = autodiff.vjp @append(%s, %x, %dout), wrt = [0, 1] : (!list, !vector, !list) -> (!list, !list, !vector)
  return %ds, %dx : !list, !vector
}
func.func private @append(%s: !list, %x: !vector) -> !list {
  %r = autodiff.seq_append %s, %x : !list, !vector
  return %r : !list
}

// dout is cut at the length of the first sequence.
// CHECK-LABEL: func.func @concat_vjp(
// CHECK-SAME: %[[S:arg0]]:{{.*}} %[[T:arg1]]:{{.*}} %[[DOUT:arg2]]:
// CHECK-DAG: %[[STACKED:.*]] = autodiff.seq_to_tensor %[[DOUT]] :
// CHECK-DAG: %[[CHECKED:.*]] = autodiff.expect_shape %[[STACKED]],
// CHECK-DAG: %[[SEED:.*]] = autodiff.tensor_to_seq %[[CHECKED]] :
// CHECK-DAG: %[[CUT:.*]] = autodiff.seq_len %[[S]] :
// CHECK-DAG: %[[DS:.*]] = autodiff.seq_slice %[[SEED]], %c0, %[[CUT]], %c1 :
// CHECK-DAG: %[[DT:.*]] = autodiff.seq_slice %[[SEED]], %[[CUT]], %c9223372036854775807, %c1 :
// CHECK: return %[[DS]], %[[DT]] :
func.func @concat_vjp(%s: !list, %t: !list, %dout: !list) -> (!list, !list) {
  %out, %ds, %dt = autodiff.vjp @concat(%s, %t, %dout), wrt = [0, 1] : (!list, !list, !list) -> (!list, !list, !list)
  return %ds, %dt : !list, !list
}
func.func private @concat(%s: !list, %t: !list) -> !list {
  %r = autodiff.seq_concat %s, %t : !list
  return %r : !list
}
