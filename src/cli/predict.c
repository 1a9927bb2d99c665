#include <string.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/units.h"
#include "cli/planning.h"
#include "plan/demand.h"
#include "plan/predict.h"
#include "plan/scaling.h"
#include "report/plans.h"

#define USUAL_EFFICIENCY 0.7

struct scaling_query {
	struct scaling_point wanted;
	double efficiency;
	char *sizes; /* the rest of --input-sizes */
	char *program;
	bool is_asked_for, has_sizes, is_mixed;
	size_t unfinished;
	scaling_points points;
};

/* Commands differ in their rank counts, so a profile is identified by its busiest binary. */
static void check_program(struct scaling_query *query, const struct fingerprint *fingerprint)
{
	const struct fingerprint_object_list *objects = &fingerprint->cpu.objects;
	const char *name = fingerprint->job.name ?: objects->count ? objects->items->path : NULL;

	query->program = query->program ?: alloc_string(name);
	if (name && strcmp(name, query->program) != 0 && !query->is_mixed) {
		log_warning("the runs may be of different jobs: '%s' and '%s'", query->program,
			    name);
		query->is_mixed = true;
	}
}

static void add_point(const struct fingerprint *fingerprint, void *context)
{
	struct scaling_query *query = context;
	struct demand demand = demand_of(fingerprint, NULL);
	const char *text = query->has_sizes ? strsep(&query->sizes, ",") : "1";
	double size = quantity_bytes(text ?: "", 1), wall_s = demand.of[RESOURCE_TIME].seen;
	double ranks = demand.lacks_task_count ? demand.of[RESOURCE_CPUS].requested : demand.tasks;

	check_program(query, fingerprint);
	if (!(size > 0))
		command_exit_usage(&predict_command,
				   "--input-sizes needs a number above 0 for each run");
	if (demand.is_finished && wall_s > 0)
		array_push(&query->points, {fmax(ranks, 1), size, wall_s});
	else
		query->unfinished++;
}

static bool predict_scaling(struct planning *planning, struct scaling_query *query, int count,
			    char **arguments, struct error *error)
{
	if (planning->to.count || planning->from || planning->observed.count)
		command_exit_usage(
			&predict_command,
			"a scaling prediction is for the machine that the runs were on, so "
			"it cannot be combined with --to, --from or --observed");
	if (!planning_visit_runs(planning, count, arguments, add_point, query, error))
		return false;
	if (query->sizes)
		command_exit_usage(&predict_command,
				   "--input-sizes has more sizes than there are runs");
	if (query->unfinished)
		log_warning("left out %zu run%s that did not finish", query->unfinished,
			    PLURAL(query->unfinished));
	if (!query->points.count) {
		error_set(error, "none of the runs finished");
		return error_remedy(error,
				    "Give finished runs with several different numbers of ranks.");
	}

	struct scaling_prediction scaling;

	return scaling_predict(&query->points, query->wanted, query->efficiency, &scaling, error) &&
	       planning_write(planning, &scaling, scaling_prediction_to_json, report_scaling,
			      error);
}

static bool predict_for_target(struct planning *planning, int count, char **arguments,
			       struct error *error)
{
	struct predictor *predictor = &planning->predictor;

	if (!planning_load(planning, count, arguments, error))
		return false;
	if (predictor->runs.count > 1 || predictor->offered > 1)
		command_exit_usage(&predict_command, "give one target and one run, or pick the run "
						     "with --name; for several, use `whorl place`");

	if (!predictor_check_target(predictor, predictor->runs.items, predictor->targets.items,
				    error))
		return error_wrap(error, "cannot predict for %s", predictor->targets.items->name);
	if (!planning->from && predictor->runs.items->source == predictor->targets.items &&
	    !predictor->options.storage_path && !predictor->options.fills)
		log_warning("the run seems to have been on the target itself; if it ran on another "
			    "machine, survey that one and pass it with --from");

	CLEANUP(prediction_free)
	struct prediction prediction =
		predict_run(predictor, predictor->runs.items, predictor->targets.items);

	return planning_write(planning, &prediction, prediction_to_json, report_prediction, error);
}

static void read_scaling_option(struct scaling_query *query, int option)
{
	const struct command *command = &predict_command;

	query->is_asked_for = true;
	if (option == 'n') {
		query->wanted.ranks = command_positive(command, quantity_count(optarg), "128");
	} else if (option == 's') {
		query->wanted.size =
			command_positive(command, quantity_bytes(optarg, 1), "5000 or 2G");
	} else if (option == 'S') {
		query->sizes = optarg;
		query->has_sizes = true;
	} else {
		double number = quantity_percent(optarg);
		double share = number > 1 || strchr(optarg, '%') ? number / 100 : number;

		query->efficiency =
			command_positive(command, share <= 1 ? share : NAN, "70% or 0.7");
	}
}

static int predict_time(int count, char **arguments)
{
	static const struct option options[] = {
		PLANNING_OPTIONS,
		{"ranks", required_argument, NULL, 'n'},
		{"efficiency", required_argument, NULL, 'e'},
		{"input-size", required_argument, NULL, 's'},
		{"input-sizes", required_argument, NULL, 'S'},
		{0},
	};
	CLEANUP(planning_free) struct planning planning = {.command = &predict_command};
	struct scaling_query query = {.wanted = {NAN, NAN, NAN}, .efficiency = USUAL_EFFICIENCY};
	struct error error;

	for (int option;
	     (option = command_option(&predict_command, count, arguments, "o:", options)) != -1;)
		if (!planning_option(&planning, option))
			read_scaling_option(&query, option);

	bool is_done = query.is_asked_for
			       ? predict_scaling(&planning, &query, count, arguments, &error)
			       : predict_for_target(&planning, count, arguments, &error);

	array_free(&query.points);
	free(query.program);
	return is_done ? 0 : command_failed(&predict_command, &error);
}

const struct command predict_command = {
	.name = "predict",
	.group = "Decide",
	.summary = "predict a job's run time on another machine or on more ranks",
	.help = "Usage: whorl predict RUN --to TARGET [--from TARGET] [OPTION...]\n"
		"       whorl predict RUN... --ranks COUNT [OPTION...]\n\n"
		"Predicts a job's run time on another machine, from a profile or fingerprint\n"
		"(RUN). A TARGET is a JSON file that describes a machine; see `whorl survey`.\n"
		"\n"
		"      --to TARGET         the machine to predict for\n" PLANNING_HELP "\n"
		"Scaling, from runs of one job with different rank counts or input sizes:\n"
		"      --ranks COUNT       the number of ranks to predict for\n"
		"      --efficiency SHARE  find the most ranks that keep it (default 70%)\n"
		"      --input-sizes LIST  each run's input size, in order, as in 100,200,400\n"
		"      --input-size SIZE   the input size to predict for\n"
		"\n"
		"Example:\n"
		"  echo '{\"schema\":1, \"name\":\"old\", \"cpu\":{\"scalar_ops_per_s\":2e9}}' "
		">old.json\n"
		"  echo '{\"schema\":1, \"name\":\"new\", \"cpu\":{\"scalar_ops_per_s\":3e9}}' "
		">new.json\n"
		"  echo '{\"schema\":1, \"wall_s\":600, \"budget\":{\"compute\":1}}' >job.json\n"
		"  whorl predict job.json --from old.json --to new.json\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = predict_time,
};
