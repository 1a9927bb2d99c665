/* In a shared folder a run belongs to the user who owns its file, whatever the file says. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/map.h"
#include "store/summary.h"

struct file_owners {
	uid_t administrator; /* owns the store, and may put other users' runs there */
	struct map names;
	pthread_mutex_t lock;
};

void owners_init(struct file_owners *owners, uid_t administrator);
/* Several threads may call it at once. */
void owners_attribute(struct file_owners *owners, struct run_summary *run, uid_t owner);
void owners_free(struct file_owners *owners);
