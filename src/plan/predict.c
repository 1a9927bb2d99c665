#include "plan/predict.h"

#include "plan/warnings.h"

/* As a share of the run's time. A smaller change is rounding. */
#define NOTABLE_CHANGE 0.005

static void store_parts(struct prediction *out, const struct baseline *baseline,
			const struct time_estimate *estimate)
{
	double greatest_s = NOTABLE_CHANGE * baseline->path->wall_s;

	for (int part = 0; part < PART_COUNT; part++) {
		double before_s = baseline->seconds[part], after_s = estimate->seconds[part];

		if (before_s || after_s)
			array_push(&out->parts,
				   {alloc_string(part_names[part]), {before_s, after_s}});
		if (fabs(after_s - before_s) > greatest_s) {
			greatest_s = fabs(after_s - before_s);
			out->changed_most = part;
		}
	}
}

struct prediction predict_run(const struct predictor *predictor, const struct planned_run *run,
			      const struct target *target)
{
	size_t observations;
	struct time_estimate estimate = predictor_estimate(predictor, run, target, &observations);
	struct prediction out = {
		.target = alloc_string(target->name),
		.wall_s = estimate.wall_s,
		.low_s = time_estimate_low_s(&estimate),
		.high_s = time_estimate_high_s(&estimate),
		.cost = run_cost(run, target, estimate.wall_s),
		.energy_j = run_energy_j(run, target, estimate.wall_s),
		.ruled_out = requirements_explain(&run->requirements, target, &predictor->sets),
		.source = alloc_string(run->source->name),
		.source_wall_s = run->path.wall_s,
		.observations = observations,
		.is_lower_bound = flag_of(!run->is_finished),
		.is_divided = flag_of(run->path.is_divided),
		.is_crowded = flag_of(estimate.is_crowded),
		.storage = alloc_string(estimate.storage_path),
		.changed_most = PART_COUNT,
		.score = NAN,
	};

	schema_start_list(&out.notes);
	warnings_add(&out.notes, run, target, &predictor->options, &estimate);
	store_parts(&out, &run->baseline, &estimate);
	schema_start_list(&out.missing);
	for (int figure = 0; figure < FIGURE_COUNT; figure++)
		if (estimate.missing >> figure & 1)
			text_list_add(&out.missing, figure_keys[figure]);
	schema_normalize(prediction_schema(), &out);
	return out;
}
