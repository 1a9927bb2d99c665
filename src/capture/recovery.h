/*
 * Finishes the profile of a recorder that was killed, or that exited to free memory. A job that
 * outgrows its limit loses its recorder first, so this is also where an OOM kill of the job's own
 * process is noticed.
 */
#pragma once

#include <sys/resource.h>

#include "capture/delivery.h"
#include "capture/memory_limit.h"
#include "model/profile.h"

struct recovery {
	const struct delivery *delivery;
	struct profile *profile; /* NULL if nothing is left to do */
	struct memory_limit memory;
	uint64_t kills;		/* that are accounted for */
	uint64_t first_kills;	/* up to the recorder's own */
	uint64_t earlier_kills; /* all, at the last poll */
};

struct recorder_exit {
	int wait_status;
	double cpu_s;
};

/* Waits for the recorder, which is a child of the caller. */
struct recorder_exit recovery_wait(pid_t recorder);
/* Returns whether there is a profile. Close it whatever the outcome. */
bool recovery_open(struct recovery *recovery, const struct delivery *delivery,
		   const struct recorder_exit *ended);
/* Returns the milliseconds until the next poll, or -1 once all known processes have ended. */
int recovery_poll(struct recovery *recovery);
/* A negative `wait_status` means that neither the status nor the command's duration is known. */
void recovery_close(struct recovery *recovery, int64_t command_ns, int wait_status,
		    const struct rusage *usage);
