// 50 explicit steps of diffusion on a plate whose conductivity varies.

!plate = tensor<256x256xf32>
!inner = tensor<254x254xf32>

func.func @loss(%start: !plate, %rate: !inner) -> tensor<f32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %steps = arith.constant 50 : index
  %zero = arith.constant 0.0 : f32
  %four = arith.constant 4.0 : f32
  %end = scf.for %t = %c0 to %steps step %c1 iter_args(%u = %start) -> !plate {
    %rows = autodiff.slice %u, axis = 0, start = 1, stop = -1 : !plate -> tensor<254x256xf32>
    %columns = autodiff.slice %u, axis = 1, start = 1, stop = -1 : !plate
    %centre = autodiff.slice %rows, axis = 1, start = 1, stop = -1 : tensor<254x256xf32>
    %west = autodiff.slice %rows, axis = 1, start = 0, stop = -2 : tensor<254x256xf32>
    %east = autodiff.slice %rows, axis = 1, start = 2 : tensor<254x256xf32>
    %north = autodiff.slice %columns, axis = 0, start = 0, stop = -2 : tensor<256x254xf32> -> !inner
    %south = autodiff.slice %columns, axis = 0, start = 2 : tensor<256x254xf32> -> !inner
    %0 = autodiff.add %west, %east : !inner
    %1 = autodiff.add %north, %south : !inner
    %2 = autodiff.add %0, %1 : !inner
    %3 = autodiff.mul %centre, %four : !inner, f32
    %4 = autodiff.sub %2, %3 : !inner
    %5 = autodiff.mul %4, %rate : !inner
    %6 = autodiff.pad %5, %zero, low = [1, 1], high = [1, 1] : !inner, f32 -> !plate
    %next = autodiff.add %u, %6 : !plate
    scf.yield %next : !plate
  }
  %squares = autodiff.square %end : !plate
  %loss = autodiff.reduce_mean %squares : !plate
  return %loss : tensor<f32>
}
