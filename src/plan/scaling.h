/* Run time against ranks and input size, from runs of one job on one machine. */
#pragma once

#include "plan/results.h"

enum scaling_term {
	TERM_SERIAL,
	TERM_PARALLEL,
	TERM_COMMUNICATION,
	TERM_COUNT,
};

struct scaling_point {
	double ranks, size, wall_s;
};

typedef ARRAY(struct scaling_point) scaling_points;

/* size^exponent * (serial + parallel / ranks) + communication * log2(ranks) */
struct scaling_model {
	double seconds[TERM_COUNT], exponent;
	double squares; /* of the relative errors */
};

/* No term comes out negative. The communication term needs three rank counts. */
struct scaling_model scaling_fit(const struct scaling_point *points, size_t count);
double scaling_time_s(const struct scaling_model *model, double ranks, double size);
/* The most ranks that keep this efficiency relative to `base_ranks`. NAN if there is no limit. */
double scaling_most_ranks(const struct scaling_model *model, double base_ranks, double size,
			  double efficiency);

/* A NAN in `wanted` stands for the largest value among the runs. The result owns no memory. */
bool scaling_predict(const scaling_points *points, struct scaling_point wanted, double efficiency,
		     struct scaling_prediction *out, struct error *error);
