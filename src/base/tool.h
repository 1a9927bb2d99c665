/* Other programs that whorl calls, such as a scheduler's commands. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct tool {
	char *const *words;
	const char *folder; /* to run it in; NULL for the current one */
	const char *input;  /* a file; NULL for none */
	const char *output,
		*errors;  /* files to append to; NULL for standard error, and for the output */
	char **answer;	  /* gets its output instead. Its errors then go into a failure's cause. */
	double timeout_s; /* for tool_run, which then fails with ETIMEDOUT; 0 for none */
	bool in_new_session; /* in a session of its own */
};

/* -1 if it cannot be started. */
pid_t tool_start(const struct tool *tool, struct error *error);
/* Fails unless it exits with 0. */
bool tool_run(const struct tool *tool, struct error *error);
/* Where a program on PATH really is, or NULL. */
char *tool_find(const char *name);
char *tool_self(void);
