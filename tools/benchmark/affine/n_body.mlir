!points = memref<?x3xf64>
func.func @n_body(%n: index, %x: !points, %v: !points, %mass: memref<?xf64>) {
  %zero = arith.constant 0.0 : f64
  %small = arith.constant 0.01 : f64
  affine.for %i = 0 to %n {
    %a:3 = affine.for %j = 0 to %n iter_args(%ax = %zero, %ay = %zero, %az = %zero) -> (f64, f64, f64) {
      %xj = affine.load %x[%j, 0] : !points
      %xi = affine.load %x[%i, 0] : !points
      %dx = arith.subf %xj, %xi : f64
      %xx = arith.mulf %dx, %dx : f64
      %yj = affine.load %x[%j, 1] : !points
      %yi = affine.load %x[%i, 1] : !points
      %dy = arith.subf %yj, %yi : f64
      %yy = arith.mulf %dy, %dy : f64
      %zj = affine.load %x[%j, 2] : !points
      %zi = affine.load %x[%i, 2] : !points
      %dz = arith.subf %zj, %zi : f64
      %zz = arith.mulf %dz, %dz : f64
      %0 = arith.addf %xx, %yy : f64
      %1 = arith.addf %0, %zz : f64
      %r2 = arith.addf %1, %small : f64
      %r = math.sqrt %r2 : f64
      %r3 = arith.mulf %r2, %r : f64
      %m = affine.load %mass[%j] : memref<?xf64>
      %pull = arith.divf %m, %r3 : f64
      %px = arith.mulf %dx, %pull : f64
      %sx = arith.addf %ax, %px : f64
      %py = arith.mulf %dy, %pull : f64
      %sy = arith.addf %ay, %py : f64
      %pz = arith.mulf %dz, %pull : f64
      %sz = arith.addf %az, %pz : f64
      affine.yield %sx, %sy, %sz : f64, f64, f64
    }
    %kickx = arith.mulf %small, %a#0 : f64
    %oldx = affine.load %v[%i, 0] : !points
    %newx = arith.addf %oldx, %kickx : f64
    affine.store %newx, %v[%i, 0] : !points
    %kicky = arith.mulf %small, %a#1 : f64
    %oldy = affine.load %v[%i, 1] : !points
    %newy = arith.addf %oldy, %kicky : f64
    affine.store %newy, %v[%i, 1] : !points
    %kickz = arith.mulf %small, %a#2 : f64
    %oldz = affine.load %v[%i, 2] : !points
    %newz = arith.addf %oldz, %kickz : f64
    affine.store %newz, %v[%i, 2] : !points
  }
  affine.for %i = 0 to %n {
    affine.for %d = 0 to 3 {
      %0 = affine.load %v[%i, %d] : !points
      %1 = arith.mulf %small, %0 : f64
      %2 = affine.load %x[%i, %d] : !points
      %3 = arith.addf %2, %1 : f64
      affine.store %3, %x[%i, %d] : !points
    }
  }
  return
}
