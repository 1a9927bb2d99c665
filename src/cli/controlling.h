/* The options that `govern`, `dispatch` and `scale` share. */
#pragma once

#include "cli/command.h"
#include "control/loop.h"

#define STATE_ROOT "/var/lib/whorl"
#define USER_STATE_ROOT "/.local/state/whorl"
#define CONTROLLING_HELP                                                                           \
	"      --dry-run             measure and log, but change nothing\n"                        \
	"      --duration TIME       stop after this long: 30, 10m or 1h\n"                        \
	"      --format json         log one JSON object per line\n"                               \
	"      --state DIR           where to keep what must survive a crash\n"                    \
	"      --metrics [ADDR:]PORT serve Prometheus metrics (default address: loopback)\n"       \
	"      --token FILE          the scraper's bearer token; created if missing\n"

/* Reads the arguments, and returns the exit status. */
int controlling_run(const struct command *command, int count, char **arguments,
		    bool (*control)(const struct control_options *options, struct error *error));
