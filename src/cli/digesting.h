/* `whorl jobs --digest`. */
#pragma once

#include "cli/command.h"
#include "store/jobs/job_query.h"

enum digest_option {
	DIGEST_WANTED = 0x400,
	DIGEST_THRESHOLD,
	DIGEST_SEND,
	DIGEST_FROM,
	DIGEST_DOMAIN,
	DIGEST_SENT_LOG,
};

/* clang-format off */
#define DIGEST_OPTIONS \
	{"digest", no_argument, NULL, DIGEST_WANTED}, \
	{"threshold", required_argument, NULL, DIGEST_THRESHOLD}, \
	{"send", no_argument, NULL, DIGEST_SEND}, \
	{"from", required_argument, NULL, DIGEST_FROM}, \
	{"domain", required_argument, NULL, DIGEST_DOMAIN}, \
	{"sent-log", required_argument, NULL, DIGEST_SENT_LOG}

#define DIGEST_HELP \
	"      --digest               write a mail for each user whose jobs wasted much in\n" \
	"                             the last week; -o DIR/ writes DIR/USER.eml\n" \
	"      --threshold HOURS      the idle core-hours that earn one (default 100)\n" \
	"      --send                 send them with sendmail, never twice for one job\n" \
	"      --from ADDRESS         their sender, as in 'Support <help@example.org>'\n" \
	"      --domain DOMAIN        address them to USER@DOMAIN\n" \
	"      --sent-log DIR         where sent jobs are noted (default: in the store)\n"
/* clang-format on */

struct digest_options {
	bool is_wanted, has_settings, sends, has_threshold;
	double threshold;
	const char *from, *domain, *sent_log;
};

/* Returns whether the option is one of DIGEST_OPTIONS. */
bool digesting_option(struct digest_options *options, int option);
/* Exits if they do not go together. `has_table_options` is for --sort, --format and the like. */
void digesting_check(const struct digest_options *options, bool has_table_options);
/* Returns the exit status. `output` is a folder, a mailbox file or NULL. */
int digesting_run(const struct digest_options *options, const struct job_query *query,
		  const char *output);
