// The error of 200,000 ratings, each the product of a user's vector and an item's.

!table = tensor<50000x32xf32>
!picks = tensor<200000xi64>
!picked = tensor<200000x32xf32>
!ratings = tensor<200000xf32>

func.func @loss(%users: !table, %items: !table, %who: !picks, %what: !picks, %ratings: !ratings)
    -> tensor<f32> {
  %0 = autodiff.gather %users, %who : !table, !picks
  %1 = autodiff.gather %items, %what : !table, !picks
  %2 = autodiff.mul %0, %1 : !picked
  %3 = autodiff.reduce_sum %2, axes = [1] : !picked
  %4 = autodiff.sub %3, %ratings : !ratings
  %5 = autodiff.square %4 : !ratings
  %loss = autodiff.reduce_mean %5 : !ratings
  return %loss : tensor<f32>
}
