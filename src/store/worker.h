/* Runs a task in a child process, which can give up root, and can crash or hang on its own. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/user.h"

struct worker {
	bool (*task)(void *context, void *result, struct error *error);
	void *context;
	void *result; /* the task gets a copy, which is copied back. It must hold no pointer. */
	size_t result_size;
	bool is_detached; /* from the terminal. It is killed if it is stopped. */
	int signal;	  /* set to the signal that ended it, or 0 */
};

bool worker_run(struct worker *worker, struct error *error);
/*
 * For a task that is about to read or write what `user` controls. Becomes that user, if it is
 * another, and closes every descriptor but one.
 */
bool worker_confine(const struct user *user, int kept_file, struct error *error);
/* Ends the calling task if it does not get here again within a few minutes. */
void worker_show_progress(void);
