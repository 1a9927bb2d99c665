#include <string.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/units.h"
#include "cli/planning.h"
#include "plan/demand.h"
#include "plan/scaling.h"
#include "report/plans.h"

#define USUAL_EFFICIENCY 0.7

struct series {
	struct scaling_point wanted;
	double efficiency;
	char *sizes; /* those that are left */
	char *program;
	bool is_asked_for, has_sizes, is_mixed;
	size_t unfinished;
	scaling_points points;
};

/* Commands differ in their rank counts, so a profile is known by its busiest object. */
static void check_program(struct series *series, const json_t *fingerprint)
{
	const json_t *busiest = json_array_get(json_at(fingerprint, "cpu.objects"), 0);
	const char *name = json_text_at(fingerprint, "job.name") ?: json_text_at(busiest, "path");

	series->program = series->program ?: alloc_string(name);
	if (name && strcmp(name, series->program) != 0 && !series->is_mixed) {
		log_warning("the runs may be of different jobs: '%s' and '%s'", series->program,
			    name);
		series->is_mixed = true;
	}
}

static void add_point(const json_t *fingerprint, void *context)
{
	struct series *series = context;
	struct demand demand = demand_of(fingerprint, (double[RESOURCE_COUNT]){NAN, NAN, NAN});
	const char *text = series->has_sizes ? strsep(&series->sizes, ",") : "1";
	double size = quantity_bytes(text ?: "", 1), wall_s = demand.of[RESOURCE_TIME].seen;
	double ranks = demand.hides_tasks ? demand.of[RESOURCE_CPUS].requested : demand.tasks;

	check_program(series, fingerprint);
	if (!(size > 0))
		command_misused(&predict_command,
				"--input-sizes needs a number above 0 for each run");
	if (demand.is_finished && wall_s > 0)
		array_push(&series->points, {fmax(ranks, 1), size, wall_s});
	else
		series->unfinished++;
}

static bool predict_scaling(struct planning *planning, struct series *series, int count,
			    char **arguments, struct error *error)
{
	if (planning->to.count || planning->from || planning->observed.count)
		command_misused(
			&predict_command,
			"a scaling model is for the runs' own machine, so it takes no targets");
	if (!planning_visit_runs(planning, count, arguments, add_point, series, error))
		return false;
	if (series->sizes)
		command_misused(&predict_command,
				"--input-sizes has more sizes than there are runs");
	if (series->unfinished)
		log_warning("left out %zu run%s that did not finish", series->unfinished,
			    PLURAL(series->unfinished));
	if (!series->points.count) {
		error_set(error, "no run finished");
		return error_remedy(error, "Name runs that did, on several numbers of ranks.");
	}

	AUTO_JSON json_t *scaling =
		scaling_describe(&series->points, series->wanted, series->efficiency, error);

	return scaling && planning_write(planning, scaling, report_scaling, error);
}

static bool predict_move(struct planning *planning, int count, char **arguments,
			 struct error *error)
{
	struct outlook *outlook = &planning->outlook;

	if (!planning_load(planning, count, arguments, error))
		return false;
	if (outlook->runs.count > 1 || outlook->offered > 1)
		command_misused(&predict_command, "name one target, and one run or a --name that "
						  "picks it; `whorl place` takes several");

	if (!outlook_can_judge(outlook, outlook->runs.items, outlook->machines.items, error))
		return error_wrap(error, "cannot predict for %s", outlook->machines.items->name);
	if (!planning->from && outlook->runs.items->source == outlook->machines.items &&
	    !outlook->change.storage_path && !outlook->change.fills)
		log_warning("the target is taken for the run's own machine; if the run was on "
			    "another, survey that and name it with --from");

	AUTO_JSON json_t *prediction =
		outlook_describe(outlook, outlook->runs.items, outlook->machines.items);

	return planning_write(planning, prediction, report_prediction, error);
}

static void read_series_option(struct series *series, int option)
{
	const struct command *command = &predict_command;

	series->is_asked_for = true;
	if (option == 'n') {
		series->wanted.ranks = command_positive(command, quantity_count(optarg), "128");
	} else if (option == 's') {
		series->wanted.size =
			command_positive(command, quantity_bytes(optarg, 1), "5000 or 2G");
	} else if (option == 'S') {
		series->sizes = optarg;
		series->has_sizes = true;
	} else {
		double number = quantity_percent(optarg);
		double share = number > 1 || strchr(optarg, '%') ? number / 100 : number;

		series->efficiency =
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
	struct series series = {.wanted = {NAN, NAN, NAN}, .efficiency = USUAL_EFFICIENCY};
	struct error error;

	for (int option;
	     (option = command_option(&predict_command, count, arguments, "o:", options)) != -1;)
		if (!planning_option(&planning, option))
			read_series_option(&series, option);

	bool is_done = series.is_asked_for
			       ? predict_scaling(&planning, &series, count, arguments, &error)
			       : predict_move(&planning, count, arguments, &error);

	array_free(&series.points);
	free(series.program);
	return is_done ? 0 : command_failed(&predict_command, &error);
}

const struct command predict_command = {
	.name = "predict",
	.group = "Decide",
	.summary = "say how long a job would take on another machine, or on more ranks",
	.help = "Usage: whorl predict RUN --to TARGET [--from TARGET] [OPTION...]\n"
		"       whorl predict RUN... --ranks COUNT [OPTION...]\n\n"
		"A RUN is a profile or a fingerprint. A TARGET is a JSON file on a machine.\n\n"
		"      --to TARGET         the machine to predict for\n" PLANNING_HELP
		"\nFrom runs of one job on several numbers of ranks, or sizes of input:\n"
		"      --ranks COUNT       the number to predict for\n"
		"      --efficiency SHARE  find the most ranks that keep it; 70% unless given\n"
		"      --input-sizes LIST  of the runs in order, in any unit, as in 100,200,400\n"
		"      --input-size SIZE   the size to predict for\n\n"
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
