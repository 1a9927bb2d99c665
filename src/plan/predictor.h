/* Runs, the machines that they were on and might go to, and what is known of such moves. */
#pragma once

#include "plan/calibration.h"
#include "plan/requirements.h"

struct planned_run {
	char *job; /* its name, or else its command; NULL if it has neither */
	char *id;
	char *job_key; /* the same for runs of one job at one size; NULL if its name says nothing */
	struct critical_path path;
	struct requirements requirements;
	const struct target *source;	   /* NULL if none is known */
	const struct target *other_source; /* another that is as likely to be the source */
	struct baseline baseline;
	bool is_finished, is_partial, has_other_ranks;
};

typedef ARRAY(struct planned_run) run_list;

/* Fill in the first members, add the runs, and call predictor_prepare. */
struct predictor {
	struct target_list targets;
	size_t offered;		   /* the first so many are those to choose from */
	const struct target *from; /* where all runs were, or NULL to find that out for each */
	struct predict_options options;
	bool is_rebuilt;

	run_list runs, observed;
	struct isa_names sets;
	observation_list observations;
};

/* Each is a fingerprint_visitor for an predictor. An observed run only serves to calibrate. */
void predictor_add_run(const struct fingerprint *fingerprint, void *context);
void predictor_add_observed(const struct fingerprint *fingerprint, void *context);
/* Fails for a run whose machine is not known, or that did not see the job's work. */
bool predictor_prepare(struct predictor *predictor, struct error *error);
/* Whether the target's file allows a estimate at all. If not, `problem` says why. */
bool predictor_check_target(const struct predictor *predictor, const struct planned_run *run,
			    const struct target *target, struct error *problem);
/* `observations` gets the number that corrected it, and may be NULL. */
struct time_estimate predictor_estimate(const struct predictor *predictor,
					const struct planned_run *run, const struct target *target,
					size_t *observations);
void predictor_free(struct predictor *predictor);

/* Of all the job's nodes, for that long. NAN if the target does not tell. */
double run_cost(const struct planned_run *run, const struct target *target, double wall_s);
double run_energy_j(const struct planned_run *run, const struct target *target, double wall_s);
