/* I/O that the probes did not count, such as some of io_uring's. Each text is the reason. */
#pragma once

#include "model/profile.h"

/* Why the profile has no system calls at all, or NULL. */
const char *system_calls_absence(const struct profile *profile);

/* By process id; NULL where all was counted. Index 0 has a reason for the whole application. */
const char **uncounted_transfers_by_process(const struct profile *profile);
/* The same for opens, metadata calls and failed calls. */
const char **uncounted_metadata_by_process(const struct profile *profile);

/* Why the application's total of bytes would be too low. NULL if it is complete. */
struct uncounted_bytes {
	const char *files, *sockets;
};

struct uncounted_bytes uncounted_bytes_find(const struct profile *profile);
