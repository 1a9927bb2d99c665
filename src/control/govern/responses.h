/* A histogram of response times, with the buckets of struct served. */
#pragma once

#include "bpf/served.h"

struct response_histogram {
	double counts[RESPONSE_BUCKETS];
};

/* Returns NAN if the histogram is empty. */
double responses_percentile(const struct response_histogram *responses, double share);
/* Counts a response that was timed in user space and not by the probes. */
void served_add_answer(struct served *served, double response_s);
