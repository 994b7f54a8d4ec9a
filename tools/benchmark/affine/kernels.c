// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
// The kernels of this folder in C, which give the expected values and the time
// to compare with.

#include <math.h>

void product(long n, double a[n][n], double b[n][n], double c[n][n]) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++)
      c[i][j] *= 0.5;
    for (long k = 0; k < n; k++)
      for (long j = 0; j < n; j++)
        c[i][j] += 1.5 * a[i][k] * b[k][j];
  }
}

void jacobi(long n, long steps, double a[n][n], double b[n][n]) {
  for (long t = 0; t < steps; t++) {
    for (long i = 1; i < n - 1; i++)
      for (long j = 1; j < n - 1; j++)
        b[i][j] = 0.2 * (a[i][j] + a[i][j - 1] + a[i][j + 1] + a[i + 1][j] +
                         a[i - 1][j]);
    for (long i = 1; i < n - 1; i++)
      for (long j = 1; j < n - 1; j++)
        a[i][j] = 0.2 * (b[i][j] + b[i][j - 1] + b[i][j + 1] + b[i + 1][j] +
                         b[i - 1][j]);
  }
}

void gauss_seidel(long n, long steps, double a[n][n]) {
  for (long t = 0; t < steps; t++)
    for (long i = 1; i < n - 1; i++)
      for (long j = 1; j < n - 1; j++)
        a[i][j] =
            (a[i - 1][j] + a[i][j - 1] + a[i][j] + a[i][j + 1] + a[i + 1][j]) /
            5.0;
}

void cholesky(long n, double a[n][n]) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < i; j++) {
      for (long k = 0; k < j; k++)
        a[i][j] -= a[i][k] * a[j][k];
      a[i][j] /= a[j][j];
    }
    for (long k = 0; k < i; k++)
      a[i][i] -= a[i][k] * a[i][k];
    a[i][i] = sqrt(a[i][i]);
  }
}

void covariance(long n, long m, double x[n][m], double mean[m],
                double c[m][m]) {
  for (long j = 0; j < m; j++) {
    mean[j] = 0;
    for (long i = 0; i < n; i++)
      mean[j] += x[i][j];
    mean[j] /= (double)n;
  }
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++)
      x[i][j] -= mean[j];
  for (long i = 0; i < m; i++)
    for (long j = i; j < m; j++) {
      c[i][j] = 0;
      for (long k = 0; k < n; k++)
        c[i][j] += x[k][i] * x[k][j];
      c[i][j] /= (double)n;
      c[j][i] = c[i][j];
    }
}

void n_body(long n, double x[n][3], double v[n][3], double mass[n]) {
  for (long i = 0; i < n; i++) {
    double ax = 0, ay = 0, az = 0;
    for (long j = 0; j < n; j++) {
      double dx = x[j][0] - x[i][0], dy = x[j][1] - x[i][1],
             dz = x[j][2] - x[i][2];
      double r2 = dx * dx + dy * dy + dz * dz + 0.01;
      double pull = mass[j] / (r2 * sqrt(r2));
      ax += dx * pull;
      ay += dy * pull;
      az += dz * pull;
    }
    v[i][0] += 0.01 * ax;
    v[i][1] += 0.01 * ay;
    v[i][2] += 0.01 * az;
  }
  for (long i = 0; i < n; i++)
    for (long d = 0; d < 3; d++)
      x[i][d] += 0.01 * v[i][d];
}
