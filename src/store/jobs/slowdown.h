/* Whether one group of like jobs got slower, and when. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

/* With fewer on either side, no order of the times is unlikely enough. */
#define SLOWDOWN_LEAST_RUNS 3
#define NO_TASK UINT32_MAX

/* One job, or the median of several that count as one run. */
struct timed_job {
	uint32_t group, jobs;
	uint32_t number, task; /* of its id; the number is 0 if the id has another form */
	uint32_t start_s;
	float wall_s, read_bytes;
	uint16_t image, bound, finding; /* numbers of words, and 0 for none */
};

typedef ARRAY(struct timed_job) timed_job_list;

/* With neither member set, both the date and the image are searched for. */
struct slowdown_split {
	uint32_t after_s; /* compares the jobs before this Unix time with those since */
	bool is_by_image; /* compares the two latest images */
};

struct slowdown_side {
	struct timed_job median; /* `jobs` is the total, and `start_s` the first start */
	double read_bytes;
	uint16_t image, bound, finding; /* those of most runs, or MIXED_WORDS */
};

#define MIXED_WORDS UINT16_MAX

struct slowdown {
	/* The least p-value that so many runs could give. NAN if they are too few for a test. */
	double least_p;
	double p; /* 1 unless the slowdown is large enough to matter */
	bool has_larger_inputs;
	struct slowdown_side before, after;
};

/* Reorders and overwrites the jobs. */
struct slowdown slowdown_test(struct timed_job *jobs, size_t count, struct slowdown_split split);
