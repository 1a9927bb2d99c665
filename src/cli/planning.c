#include "cli/planning.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/log.h"

#define SYSTEM_TARGETS "/etc/whorl/targets"

bool planning_option(struct planning *planning, int option)
{
	if (option == 't')
		array_push(&planning->to, {optarg});
	else if (option == 'b')
		array_push(&planning->observed, {optarg});
	else if (option == 'F')
		planning->from = optarg;
	else if (option == 'l')
		planning->predictor.options.fills = true;
	else if (option == 'N')
		planning->name = optarg;
	else if (option == 'p')
		planning->predictor.options.storage_path = optarg;
	else if (option == 'r')
		planning->predictor.is_rebuilt = true;
	else if (option == 'f')
		planning->format_name = optarg;
	else if (option == 'o')
		planning->output = optarg;
	else
		return false;
	planning->format =
		command_choose_format(planning->command, planning->format_name, planning->output);
	return true;
}

static void spare_input(struct planning *planning, const char *input)
{
	planning->output = command_output(planning->command, planning->output, input);
}

static bool visit_files(struct planning *planning, const char *const *paths, size_t count,
			fingerprint_visitor *visit, void *context, struct error *error)
{
	CLEANUP(libraries_free) struct libraries libraries = {0};

	if (!libraries_load(&libraries, error))
		return false;
	for (size_t i = 0; i < count; i++) {
		spare_input(planning, paths[i]);
		if (!analysis_load_each(command_input(paths[i]), &libraries, visit, context, error))
			return false;
	}
	return true;
}

struct picker {
	const char *pattern;
	fingerprint_visitor *visit;
	void *context;
	size_t picked;
};

bool planning_is_named(const char *pattern, const struct fingerprint *fingerprint)
{
	return !pattern || !fnmatch(pattern, fingerprint->job.name ?: "", 0) ||
	       !fnmatch(pattern, fingerprint->job.id ?: "", 0);
}

static void pick(const struct fingerprint *fingerprint, void *context)
{
	struct picker *picker = context;

	if (!planning_is_named(picker->pattern, fingerprint))
		return;
	picker->picked++;
	picker->visit(fingerprint, picker->context);
}

bool planning_visit_runs(struct planning *planning, int count, char **arguments,
			 fingerprint_visitor *visit, void *context, struct error *error)
{
	struct picker picker = {planning->name, visit, context, 0};

	if (optind == count)
		command_exit_usage(planning->command, "give the profile or fingerprint of a run");
	if (!visit_files(planning, (const char *const *)arguments + optind, count - optind, pick,
			 &picker, error))
		return false;
	if (picker.picked)
		return true;
	if (!planning->name)
		return error_set(error, "there is no run in the list");
	error_set(error, "no run has a name or id that matches '%s'", planning->name);
	return error_remedy(error,
			    "`whorl size` lists the names. In the pattern, * matches any text.");
}

/* Moves `target` into the list, unless one of that name is there. Returns the index. */
static size_t adopt(struct target_list *targets, struct target *target)
{
	size_t place = 0;

	while (place < targets->count && strcmp(targets->items[place].name, target->name) != 0)
		place++;
	if (place == targets->count) {
		array_push(targets, *target);
		target_init(target);
	}
	return place;
}

static bool load_source(struct planning *planning, size_t *place, struct error *error)
{
	CLEANUP(targets_free) struct target_list loaded = {0};
	struct target_list *targets = &planning->predictor.targets;

	spare_input(planning, planning->from);
	if (!targets_load(&loaded, planning->from, error))
		return false;
	if (loaded.count > 1)
		command_exit_usage(planning->command, "--from takes one target");
	*place = adopt(targets, loaded.items);
	if (!loaded.items->name || targets_are_equal(loaded.items, &targets->items[*place]))
		return true;
	error_set(error, "%s: another target is named '%s' too", planning->from,
		  loaded.items->name);
	return error_remedy(error, "Give each target its own name.");
}

static bool load_targets(struct planning *planning, struct error *error)
{
	CLEANUP(targets_free) struct target_list stored = {0};
	struct predictor *predictor = &planning->predictor;
	const char *store = getenv("WHORL_TARGETS")
				    ?: access(SYSTEM_TARGETS, F_OK) ? ""
								    : SYSTEM_TARGETS;
	size_t source = 0;

	if (!planning->to.count)
		command_exit_usage(planning->command, "give a target with --to");
	array_each (path, &planning->to) {
		spare_input(planning, *path);
		if (!targets_load(&predictor->targets, *path, error))
			return false;
	}
	predictor->offered = predictor->targets.count;
	if (planning->from && !load_source(planning, &source, error))
		return false;
	if (*store && !targets_load(&stored, store, error))
		return error_wrap(error, "among the stored targets");
	array_each (target, &stored)
		adopt(&predictor->targets, target);
	predictor->from = planning->from ? &predictor->targets.items[source] : NULL;
	return true;
}

static bool prepare(struct planning *planning, struct error *error)
{
	struct predictor *predictor = &planning->predictor;

	if (!visit_files(planning, planning->observed.items, planning->observed.count,
			 predictor_add_observed, predictor, error) ||
	    !predictor_prepare(predictor, error))
		return false;
	if (planning->observed.count && !predictor->observations.count)
		log_warning(
			"the prediction is not calibrated: judging by their nodes and partitions, "
			"no job in --observed ran on both the source and another target");
	return true;
}

bool planning_load(struct planning *planning, int count, char **arguments, struct error *error)
{
	return load_targets(planning, error) &&
	       planning_visit_runs(planning, count, arguments, predictor_add_run,
				   &planning->predictor, error) &&
	       prepare(planning, error);
}

bool planning_load_one(struct planning *planning, const struct fingerprint *fingerprint,
		       struct error *error)
{
	if (!load_targets(planning, error))
		return false;
	predictor_add_run(fingerprint, &planning->predictor);
	return prepare(planning, error);
}

void planning_free(struct planning *planning)
{
	array_free(&planning->to);
	array_free(&planning->observed);
	predictor_free(&planning->predictor);
}
