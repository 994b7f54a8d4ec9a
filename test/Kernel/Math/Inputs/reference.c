// Applies one of libm's functions in extended precision to whole arrays.

void applyUnary(long double (*f)(long double), const long double *x,
                long double *result, long count) {
  for (long i = 0; i < count; ++i)
    result[i] = f(x[i]);
}

void applyBinary(long double (*f)(long double, long double),
                 const long double *x, const long double *y,
                 long double *result, long count) {
  for (long i = 0; i < count; ++i)
    result[i] = f(x[i], y[i]);
}
