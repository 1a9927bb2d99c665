/* What a site offers. The keys are those of the table in site.c. */
#pragma once

#include "model/schema/document.h"
#include "model/target.h"

extern const struct value_rule site_rules[];

struct site {
	struct document document;
	/* Each partition has the site's settings where it has none of its own. */
	json_t *partitions;
	struct target_list targets; /* one for each, named as it is */
};

/* Without a path it is the file in WHORL_SITE, or /etc/whorl/site.yaml, or else empty. */
bool site_load(struct site *site, const char *path, struct error *error);
/* Sets the partitions. Where none is listed there is one without a name, of that scheduler or this
 * machine. */
bool site_lay_out(struct site *site, const char *scheduler, struct error *error);
void site_free(struct site *site);
/* Writes a first site file from what Slurm tells. `surveys` measures partitions that lack a target.
 */
bool site_generate(const char *path, bool surveys, struct error *error);
