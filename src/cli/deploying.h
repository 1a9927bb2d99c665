/* What `deploy` and `tune` share: the job, the site and the scheduler. */
#pragma once

#include "base/words.h"
#include "cli/command.h"
#include "deploy/choices/plan.h"

/* clang-format off */
#define DEPLOYING_OPTIONS \
	{"site", required_argument, NULL, 's'}, \
	{"scheduler", required_argument, NULL, 'S'}, \
	{"set", required_argument, NULL, '='}, \
	{"format", required_argument, NULL, 'f'}, \
	{"quiet", no_argument, NULL, 'q'}
/* clang-format on */

#define DEPLOYING_HELP                                                                             \
	"      --set NAME=VALUE    a parameter, a variable, or a key such as resources.ranks\n"    \
	"      --site SITEFILE     instead of WHORL_SITE or /etc/whorl/site.yaml\n"                \
	"      --scheduler NAME    slurm, pbs, torque, lsf, or local for this machine\n"           \
	"      --format json       every figure\n"                                                 \
	"  -q, --quiet             tell nothing along the way\n"

/* The job has no place, or no trial succeeded. */
#define STATUS_NOTHING_FITS 3
#define STATUS_INTERRUPTED 130

struct deploying {
	const struct command *command;
	const char *site_path, *scheduler;
	struct words settings;
	enum format format;
	bool is_quiet;
	struct document job;
	struct site site;
};

/* Returns whether the option is one of DEPLOYING_OPTIONS. */
bool deploying_option(struct deploying *deploying, int option);
/* The one operand. Exits if there is none, or more. */
const char *deploying_operand(const struct deploying *deploying, int count, char **arguments);
/* Under sudo, goes on as the user who called it: the run's files and its job are theirs. */
bool deploying_leave_sudo(struct error *error);
bool deploying_load(struct deploying *deploying, const char *path, struct error *error);
/* Has the members that plan_make needs, but for the history. */
struct plan deploying_wanted(const struct deploying *deploying);
void deploying_free(struct deploying *deploying);
