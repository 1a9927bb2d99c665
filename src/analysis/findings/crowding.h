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
	double polling_s; /* the part of the spinning at locks and barriers that could be sleep */
	double cores;	  /* that it could have kept busy */
	/* The threads that competed at a typical moment. */
	int threads, processes, ranks;
	/* Of those, the threads that lead a team, and the size of one with its leader. */
	int leaders, leading_processes, team_size;
	enum team_kind team;
	int64_t process; /* one with a team, or else with the most threads; 0 if none competed */
	int process_threads;
	/* The other periods in which teams work, and how much longer they would take without. */
	double roomy_s, roomy_gain_s;
};

struct crowding crowding_find(const struct diagnosis *job);
/* The wall time that the other periods would lose if no team were larger than this. */
double crowding_loss_elsewhere_s(const struct crowding *crowding, int team_size);
/* The wall time saved if that many threads did the useful work, and none spun. */
double crowding_saving_s(const struct crowding *crowding, double threads);
