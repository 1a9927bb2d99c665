#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "common.h"

/* One argument of the command line, such as triad:12M:5. */
struct call {
	const struct step *step;
	char text[PATH_MAX]; /* PATH, DIR or KIND */
	size_t size;
	size_t count; /* N, BITS, CHILDREN or THREADS */
	double seconds;
	double deadline_s;
	/* Both outlast a run under `repeat`, so that a short run goes on where the last ended. */
	void *array;
	size_t position;
};

struct step {
	const char *name;
	const char *fields; /* both the usage text and the grammar */
	void (*run)(struct call *call);
	/* Fills call->array, which has call->size bytes. Its time counts as "setup". */
	void (*prepare)(struct call *call);
	const char *summary;
};

static inline bool time_left(const struct call *call)
{
	return now_s() < call->deadline_s;
}

/* Charges the time since the last switch, and makes NAME (or nothing) the current step. */
void tally_switch(const char *name);
/* Adds to a figure of the current step. KEY must outlive the program's report. */
void tally_add(const char *key, double amount);
void tally_print(void);

/* Forks a child that dies with its parent. */
pid_t child_fork(void);
void child_wait(pid_t child);
void *map_anonymous(size_t size, int flags);

void step_compute(struct call *call);
void step_scalar(struct call *call);
void step_unvectorized(struct call *call);
void step_vector(struct call *call);

void prepare_numbers(struct call *call);
void prepare_chain(struct call *call);
void step_triad(struct call *call);
void step_chase(struct call *call);
void step_gather(struct call *call);
void step_heavy(struct call *call);
void step_blocked(struct call *call);

void step_resident(struct call *call);
void step_spike(struct call *call);
void step_share(struct call *call);
void step_cow(struct call *call);
void step_shm(struct call *call);
void step_huge(struct call *call);
void step_faults(struct call *call);

void step_write(struct call *call);
void step_read(struct call *call);
void step_files(struct call *call);
void step_crowd(struct call *call);
void step_cached(struct call *call);
void step_calls(struct call *call);

void step_lookups(struct call *call);
void step_mappings(struct call *call);
void step_generated(struct call *call);
void step_parked(struct call *call);

void step_sockets(struct call *call);
void step_pingpong(struct call *call);
void step_peer(struct call *call);

void step_threads(struct call *call);
void step_mutex(struct call *call);
void step_spinlock(struct call *call);

void step_pipe_pingpong(struct call *call);
void step_futex_pingpong(struct call *call);
void step_partner(struct call *call);
void step_thread_churn(struct call *call);

void step_sleep(struct call *call);
void step_pin(struct call *call);
void step_gaps(struct call *call);
void step_syscalls(struct call *call);
void step_nullcalls(struct call *call);
void step_forks(struct call *call);
void step_orphan(struct call *call);
void step_spawn(struct call *call);
