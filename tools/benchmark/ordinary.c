//===- ordinary.c - Gradients written by hand -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each function has the name of one in ordinary_programs.py, and takes its
// arguments, the length of the last one, and room for the gradient.
//
//===----------------------------------------------------------------------===//

#include <math.h>
#include <stdlib.h>
#include <string.h>

double pendulum(const double *p, const double *track, long n, double *dp) {
  double (*tape)[2] = malloc((n + 1) * sizeof *tape);
  if (!tape)
    return NAN;
  double angle = tape[0][0] = 1, speed = tape[0][1] = 0, loss = 0;
  for (long i = 0; i < n; ++i) {
    speed += 0.01 * (p[2] - p[0] * sin(angle) - p[1] * speed);
    angle += 0.01 * speed;
    loss += (angle - track[i]) * (angle - track[i]);
    tape[i + 1][0] = angle;
    tape[i + 1][1] = speed;
  }
  double dangle = 0, dspeed = 0, sums[3] = {0};
  for (long i = n; i--;) {
    dangle += 2 * (tape[i + 1][0] - track[i]);
    dspeed += 0.01 * dangle;
    double dforce = 0.01 * dspeed;
    sums[0] -= dforce * sin(tape[i][0]);
    sums[1] -= dforce * tape[i][1];
    sums[2] += dforce;
    dangle -= dforce * p[0] * cos(tape[i][0]);
    dspeed -= dforce * p[1];
  }
  memcpy(dp, sums, sizeof sums);
  free(tape);
  return loss;
}

enum { Centres = 64, Features = 4 };

double k_means(const double (*centres)[Features],
               const double (*points)[Features], long n,
               double (*gradient)[Features]) {
  double loss = 0;
  memset(gradient, 0, Centres * sizeof *gradient);
  for (long i = 0; i < n; ++i) {
    double least = INFINITY;
    int nearest = 0;
    for (int j = 0; j < Centres; ++j) {
      double square = 0;
      for (int k = 0; k < Features; ++k)
        square +=
            (points[i][k] - centres[j][k]) * (points[i][k] - centres[j][k]);
      if (square < least)
        least = square, nearest = j;
    }
    loss += least;
    for (int k = 0; k < Features; ++k)
      gradient[nearest][k] += 2 * (centres[nearest][k] - points[i][k]);
  }
  return loss;
}
