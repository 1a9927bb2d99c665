#include "plan/place.h"

#include "base/quantity.h"
#include "cli/planning.h"
#include "plan/batch.h"
#include "report/plans.h"

#define STATUS_NO_PLACE 3

static int rank_targets(const struct planning *planning, const struct goal *goal)
{
	CLEANUP(target_ranking_free)
	struct target_ranking placement = place_one(&planning->predictor, goal);
	struct error error;

	if (!planning_write(planning, &placement, target_ranking_to_json, report_ranking, &error))
		return command_failed(&place_command, &error);
	return placement.ranking.count ? 0 : STATUS_NO_PLACE;
}

static int schedule_batch(const struct planning *planning, const struct goal *goal)
{
	CLEANUP(batch_schedule_free)
	struct batch_schedule schedule = place_batch(&planning->predictor, goal);
	struct error error;

	if (!planning_write(planning, &schedule, batch_schedule_to_json, report_batch, &error))
		return command_failed(&place_command, &error);
	array_each (job, &schedule.jobs)
		if (!job->target)
			return STATUS_NO_PLACE;
	return schedule.within_limits.is_true ? 0 : STATUS_NO_PLACE;
}

static int place(int count, char **arguments)
{
	static const struct option options[] = {
		PLANNING_OPTIONS,
		{"by", required_argument, NULL, 'y'},
		{"deadline", required_argument, NULL, 'd'},
		{"budget", required_argument, NULL, 'g'},
		{"batch", no_argument, NULL, 'a'},
		{0},
	};
	const struct command *command = &place_command;
	CLEANUP(planning_free) struct planning planning = {.command = command};
	struct goal goal = {.weights[MEASURE_TIME] = 1, .deadline_s = NAN, .cost_limit = NAN};
	bool is_batch = false;
	struct error error;

	for (int option;
	     (option = command_option(command, count, arguments, "o:", options)) != -1;) {
		if (option == 'y')
			command_positive(command, goal_parse_weights(&goal, optarg),
					 "time, energy, cost or time=2,cost=1");
		else if (option == 'd')
			goal.deadline_s = command_positive(command, quantity_seconds(optarg, 60),
							   "4:00:00 or 4h");
		else if (option == 'g')
			goal.cost_limit =
				command_positive(command, quantity_number(optarg), "12.50");
		else if (!planning_option(&planning, option))
			is_batch = true;
	}
	if (!planning_load(&planning, count, arguments, &error))
		return command_failed(command, &error);
	if (!is_batch && planning.predictor.runs.count > 1)
		command_exit_usage(
			command,
			"give one run, or add --batch to schedule all of them on the targets");
	return is_batch ? schedule_batch(&planning, &goal) : rank_targets(&planning, &goal);
}

const struct command place_command = {
	.name = "place",
	.group = "Decide",
	.summary = "rank machines for a job, or schedule a batch of jobs on them",
	.help = "Usage: whorl place RUN... (--to TARGET)... [--batch] [--by GOAL] [OPTION...]\n\n"
		"Ranks machines for a job by predicted time, energy or cost. A RUN is a profile,\n"
		"a fingerprint, or a list from `whorl import`. A TARGET is a JSON file that\n"
		"describes a machine, or a folder of such files.\n"
		"\n"
		"      --to TARGET         a candidate machine; may be repeated\n"
		"      --by GOAL           time (default), energy, cost, or as in time=2,cost=1\n"
		"      --deadline TIME     as in 4:00:00 or 4h; a bare number is minutes\n"
		"      --budget AMOUNT     the cost limit, in the currency of price_per_hour\n"
		"      --batch             schedule all the runs on the targets' "
		"nodes\n" PLANNING_HELP "\n"
		"Example:\n"
		"  echo '{\"schema\":1, \"name\":\"big\", \"cores\":8, \"price_per_hour\":3}' "
		">big.json\n"
		"  echo '{\"schema\":1, \"name\":\"small\", \"cores\":4, \"price_per_hour\":1}' "
		">small.json\n"
		"  echo '{\"schema\":1, \"wall_s\":600, \"cpu\":{\"cores_busy\":8}}' >job.json\n"
		"  whorl place job.json --from big.json --to big.json --to small.json --by cost\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = place,
};
