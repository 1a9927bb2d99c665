/* What `deploy` and `tune` share: the job, the site and the scheduler. */
#pragma once

#include "base/words.h"
#include "cli/command.h"
#include "deploy/planner/plan.h"

/* clang-format off */
#define DEPLOYING_OPTIONS \
	{"site", required_argument, NULL, 's'}, \
	{"scheduler", required_argument, NULL, 'S'}, \
	{"set", required_argument, NULL, '='}, \
	{"format", required_argument, NULL, 'f'}, \
	{"quiet", no_argument, NULL, 'q'}
/* clang-format on */

#define DEPLOYING_HELP                                                                             \
	"      --set NAME=VALUE    set a parameter, a variable, or a key like resources.ranks\n"   \
	"      --site SITEFILE     the site file; default: WHORL_SITE, or /etc/whorl/site.yaml\n"  \
	"      --scheduler NAME    slurm, pbs, torque, lsf, or local for this machine\n"           \
	"      --format json       print the result as JSON\n"                                     \
	"  -q, --quiet             print no progress messages\n"

/* No partition meets the job's limits, or no trial succeeded. */
#define STATUS_NOTHING_FITS 3
#define STATUS_INTERRUPTED 130

struct deploying {
	const struct command *command;
	const char *site_path;
	enum scheduler_kind scheduler;
	struct words overrides; /* of --set */
	enum format format;
	bool is_quiet;
	struct job_file *job;
	struct site site;
};

struct deploying deploying_start(const struct command *command);
/* Returns whether the option is one of DEPLOYING_OPTIONS. */
bool deploying_option(struct deploying *deploying, int option);
/* The one operand. Exits if there is none, or more. */
const char *deploying_operand(const struct deploying *deploying, int count, char **arguments);
/* Under sudo, continues as the calling user, who should own the run's files and its job. */
bool deploying_leave_sudo(struct error *error);
bool deploying_load(struct deploying *deploying, const char *path, struct error *error);
/* It has no history yet. */
struct plan_request deploying_request(const struct deploying *deploying);
void deploying_free(struct deploying *deploying);
