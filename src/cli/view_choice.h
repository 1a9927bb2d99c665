/* The options of `whorl jobs` and `whorl list` that choose a cluster-wide view. */
#pragma once

#include "cli/command.h"
#include "store/views/view.h"

#define VIEW_ROWS_SHOWN 20
/* clang-format off */
#define VIEW_OPTIONS \
	{"waste", no_argument, NULL, 'W'}, \
	{"load", no_argument, NULL, 'L'}, \
	{"congestion", no_argument, NULL, 'C'}
/* clang-format on */

struct view_choice {
	enum view_kind kind;
	const char *option; /* its name, for messages */
};

/* Does nothing for any other option. Exits if a view was chosen already. */
void view_choice_take(struct view_choice *choice, const struct command *command, int option);
