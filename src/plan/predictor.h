/* The context of a prediction: the runs, the targets, and the observed runs that calibrate it. */
#pragma once

#include "plan/calibration.h"
#include "plan/requirements.h"

struct planned_run {
	char *job; /* its name, or else its command; NULL if it has neither */
	char *id;
	char *job_key; /* equal for runs of one job at one size; NULL if its name is generic */
	struct critical_path path;
	struct requirements requirements;
	const struct target *source;	   /* NULL if none is known */
	const struct target *other_source; /* a second target that matches equally well */
	struct baseline baseline;
	bool is_finished, is_partial, has_other_ranks;
};

typedef ARRAY(struct planned_run) run_list;

/* Fill in the first members, add the runs, and call predictor_prepare. */
struct predictor {
	struct target_list targets;
	size_t offered;		   /* the first this many targets are the candidates */
	const struct target *from; /* the source of all runs, or NULL to match each run */
	struct predict_options options;
	bool is_rebuilt;

	run_list runs, observed;
	text_list sets; /* the instruction sets that any run needs */
	observation_list observations;
};

/* Each is a fingerprint_visitor whose context is the predictor. Observed runs only calibrate. */
void predictor_add_run(const struct fingerprint *fingerprint, void *context);
void predictor_add_observed(const struct fingerprint *fingerprint, void *context);
/* Fails if a run's source is not known, or if its recording missed the job's work. */
bool predictor_prepare(struct predictor *predictor, struct error *error);
/* Whether any prediction can be made for this target. If not, `problem` says why. */
bool predictor_check_target(const struct predictor *predictor, const struct planned_run *run,
			    const struct target *target, struct error *problem);
/* The time model's estimate, after calibration. */
struct time_estimate predictor_estimate(const struct predictor *predictor,
					const struct planned_run *run, const struct target *target);
void predictor_free(struct predictor *predictor);

/* Of all the job's nodes for that long. NAN if the target has no price, or no watts. */
double run_cost(const struct planned_run *run, const struct target *target, double wall_s);
double run_energy_j(const struct planned_run *run, const struct target *target, double wall_s);
