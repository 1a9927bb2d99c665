/* Tests that assume nothing about the distribution of run times, for scans of many jobs. */
#pragma once

#include <stddef.h>

/*
 * The exact, one-sided Mann-Whitney test: the probability that two samples of one distribution have
 * at most so many inversions. An inversion is a pair whose later value is not the larger.
 */
double rank_test_p(size_t before, size_t after, size_t inversions);

/*
 * The largest p-value to accept, so that about `rate` of those accepted are false (Benjamini and
 * Hochberg). A test whose least possible p-value is above the threshold cannot give a false result,
 * and is not counted. Sorts both arrays. Returns -1 to accept none.
 */
double discovery_threshold(double *p_values, double *least_p_values, size_t count, double rate);
