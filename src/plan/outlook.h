/* Runs, the machines that they were on and might go to, and what is known of such moves. */
#pragma once

#include "plan/calibration.h"
#include "plan/needs.h"

struct planned_run {
	char *job; /* its name, or else its command; NULL if it has neither */
	char *id;
	char *kin; /* the same for runs of one job at one size; NULL if its name says nothing */
	struct path path;
	struct needs needs;
	const struct target *source; /* NULL if none is known */
	const struct target *rival;  /* another that is as likely to be the source */
	struct baseline baseline;
	bool is_finished, is_partial, has_other_ranks;
};

typedef ARRAY(struct planned_run) run_list;

/* Fill in the first members, add the runs, and call outlook_prepare. */
struct outlook {
	target_list machines;
	size_t offered;		   /* the first so many are those to choose from */
	const struct target *from; /* where all runs were, or NULL to find that out for each */
	struct change change;
	bool is_rebuilt;

	run_list runs, observed;
	struct set_names sets;
	observation_list observations;
};

/* Each is a legacy_visitor for an outlook. An observed run only serves to calibrate. */
void outlook_add_run(const json_t *fingerprint, void *context);
void outlook_add_observed(const json_t *fingerprint, void *context);
/* Fails for a run whose machine is not known, or that did not see the job's work. */
bool outlook_prepare(struct outlook *outlook, struct error *error);
/* Whether the target's file allows a prediction at all. If not, `flaw` says why. */
bool outlook_can_judge(const struct outlook *outlook, const struct planned_run *run,
		       const struct target *target, struct error *flaw);
/* `observations` gets the number that corrected it, and may be NULL. */
struct prediction outlook_predict(const struct outlook *outlook, const struct planned_run *run,
				  const struct target *target, size_t *observations);
/* What `whorl predict --format json` prints. */
json_t *outlook_describe(const struct outlook *outlook, const struct planned_run *run,
			 const struct target *target);
void outlook_free(struct outlook *outlook);

/* Of all the job's nodes, for that long. NAN if the target does not tell. */
double run_cost(const struct planned_run *run, const struct target *target, double wall_s);
double run_energy_j(const struct planned_run *run, const struct target *target, double wall_s);
