/* The periods in which a job has more runnable threads than CPUs: who they are, and what it loses.
 */
#pragma once

#include "analysis/findings/diagnosis.h"

/* What started a thread. */
enum team_kind {
	TEAM_NONE, /* the program itself */
	TEAM_OPENMP,
	TEAM_BLAS,
	TEAM_KIND_COUNT,
};

struct crowding {
	double wall_s;
	double running_s, spinning_s; /* of all threads; the first includes the second */
	double cores;		      /* that it could have kept busy */
	/* The threads that competed at a typical moment. */
	int threads, processes, ranks;
	/* Of those, the threads that lead a team, and the size of one with its leader. */
	int leaders, leading_processes, team_size;
	enum team_kind team;
	int64_t process; /* one with a team, or else with the most threads; 0 if none competed */
	int process_threads;
};

struct crowding crowding_find(const struct diagnosis *job);
/* The wall time saved if that many threads did the useful work, and none spun. */
double crowding_saving_s(const struct crowding *crowding, double threads);
