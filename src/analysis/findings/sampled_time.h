/* For the rules that read single stack samples: their activity, their wall time and their place. */
#pragma once

#include "analysis/code/activities.h"
#include "analysis/findings/diagnosis.h"

/* Whether it is a CPU sample of the application. */
bool sample_is_running(const struct diagnosis *job, const struct profile_stack_sample *sample);
int sample_bin(const struct diagnosis *job, const struct profile_stack_sample *sample);
/* Where samples were dropped, those that remain stand for the others too. */
void sample_scales_find(struct diagnosis *job);
double sample_cpu_s(const struct diagnosis *job, const struct profile_stack_sample *sample);
/* The wall time that a CPU sample stands for, if the threads that ran then share it evenly. */
double sample_wall_s(const struct diagnosis *job, const struct profile_stack_sample *sample);

static inline enum activity sample_activity(const struct diagnosis *job,
					    const struct profile_stack_sample *sample)
{
	return job->code->activity_of_node[sample->node];
}

static inline int32_t sample_path(const struct diagnosis *job,
				  const struct profile_stack_sample *sample)
{
	return job->code->tree.path_of_node[sample->node];
}

/* The CPUs that the job could have kept busy. Hardware threads add too little to count. */
double usable_cores(const struct diagnosis *job);

struct busiest_line {
	int32_t frame;	   /* 0 if no path has a frame of the user's */
	double function_s; /* in that frame's function */
	double line_s;	   /* on its line, which may hold other functions, as with a lambda */
};

/* The user's function that has the most of the time, at its busiest line. */
struct busiest_line busiest_users_line(const struct code_paths *tree, const double *by_path_s);
