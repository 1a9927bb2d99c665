/* Change-point detection: cuts a series of points into segments that are each nearly constant. */
#pragma once

#define SEGMENT_DIMENSIONS 12

struct segment_point {
	double weight; /* 1 for a whole bin */
	double values[SEGMENT_DIMENSIONS];
};

double segment_distance(const double *a, const double *b);
/* Fills `ends`, which has room for `count`, with where each segment ends. Returns their number. */
int segments_find(const struct segment_point *points, int count, int *ends);
