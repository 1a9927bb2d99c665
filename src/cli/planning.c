#include "cli/planning.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/log.h"

#define SITE_TARGETS "/etc/whorl/targets"

bool planning_option(struct planning *planning, int option)
{
	if (option == 't')
		array_push(&planning->to, {optarg});
	else if (option == 'b')
		array_push(&planning->observed, {optarg});
	else if (option == 'F')
		planning->from = optarg;
	else if (option == 'l')
		planning->outlook.change.fills = true;
	else if (option == 'N')
		planning->name = optarg;
	else if (option == 'p')
		planning->outlook.change.storage_path = optarg;
	else if (option == 'r')
		planning->outlook.is_rebuilt = true;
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
			legacy_visitor *visit, void *context, struct error *error)
{
	CLEANUP(libraries_free) struct libraries libraries = {0};

	if (!libraries_load(&libraries, error))
		return false;
	for (size_t i = 0; i < count; i++) {
		spare_input(planning, paths[i]);
		if (!legacy_analysis_load_each(command_input(paths[i]), &libraries, visit, context,
					       error))
			return false;
	}
	return true;
}

struct picker {
	const char *pattern;
	legacy_visitor *visit;
	void *context;
	size_t picked;
};

bool planning_is_named(const char *pattern, const json_t *fingerprint)
{
	return !pattern || !fnmatch(pattern, json_text_at(fingerprint, "job.name") ?: "", 0) ||
	       !fnmatch(pattern, json_text_at(fingerprint, "job.id") ?: "", 0);
}

static void pick(const json_t *fingerprint, void *context)
{
	struct picker *picker = context;

	if (!planning_is_named(picker->pattern, fingerprint))
		return;
	picker->picked++;
	picker->visit(fingerprint, picker->context);
}

bool planning_visit_runs(struct planning *planning, int count, char **arguments,
			 legacy_visitor *visit, void *context, struct error *error)
{
	struct picker picker = {planning->name, visit, context, 0};

	if (optind == count)
		command_misused(planning->command, "name the profile or fingerprint of a run");
	if (!visit_files(planning, (const char *const *)arguments + optind, count - optind, pick,
			 &picker, error))
		return false;
	if (picker.picked)
		return true;
	if (!planning->name)
		return error_set(error, "there is no run in the list");
	error_set(error, "no run has a name or id like '%s'", planning->name);
	return error_remedy(error, "`whorl size` lists the names. A * stands for any text.");
}

/* Moves `target` into the list, unless one of that name is there. Returns its place. */
static size_t adopt(target_list *machines, struct target *target)
{
	size_t place = 0;

	while (place < machines->count && strcmp(machines->items[place].name, target->name) != 0)
		place++;
	if (place == machines->count) {
		array_push(machines, *target);
		*target = (struct target){0};
	}
	return place;
}

static bool load_source(struct planning *planning, size_t *place, struct error *error)
{
	CLEANUP(targets_free) target_list loaded = {0};
	target_list *machines = &planning->outlook.machines;

	spare_input(planning, planning->from);
	if (!targets_load(&loaded, planning->from, error))
		return false;
	if (loaded.count > 1)
		command_misused(planning->command, "--from takes one target");
	*place = adopt(machines, loaded.items);
	if (!loaded.items->document ||
	    json_equal(loaded.items->document, machines->items[*place].document))
		return true;
	error_set(error, "%s: another target is named '%s' too", planning->from,
		  loaded.items->name);
	return error_remedy(error, "Give each its own name.");
}

static bool load_machines(struct planning *planning, struct error *error)
{
	CLEANUP(targets_free) target_list stored = {0};
	struct outlook *outlook = &planning->outlook;
	const char *store = getenv("WHORL_TARGETS")
				    ?: access(SITE_TARGETS, F_OK) ? ""
								  : SITE_TARGETS;
	size_t source = 0;

	if (!planning->to.count)
		command_misused(planning->command, "name a target with --to");
	array_each (path, &planning->to) {
		spare_input(planning, *path);
		if (!targets_load(&outlook->machines, *path, error))
			return false;
	}
	outlook->offered = outlook->machines.count;
	if (planning->from && !load_source(planning, &source, error))
		return false;
	if (*store && !targets_load(&stored, store, error))
		return error_wrap(error, "among the stored targets");
	array_each (target, &stored)
		adopt(&outlook->machines, target);
	outlook->from = planning->from ? &outlook->machines.items[source] : NULL;
	return true;
}

static bool prepare(struct planning *planning, struct error *error)
{
	struct outlook *outlook = &planning->outlook;

	if (!visit_files(planning, planning->observed.items, planning->observed.count,
			 outlook_add_observed, outlook, error) ||
	    !outlook_prepare(outlook, error))
		return false;
	if (planning->observed.count && !outlook->observations.count)
		log_warning(
			"no observed job ran on both the source and another target, by the runs' "
			"nodes and partitions, so nothing is corrected");
	return true;
}

bool planning_load(struct planning *planning, int count, char **arguments, struct error *error)
{
	return load_machines(planning, error) &&
	       planning_visit_runs(planning, count, arguments, outlook_add_run, &planning->outlook,
				   error) &&
	       prepare(planning, error);
}

bool planning_load_one(struct planning *planning, const json_t *fingerprint, struct error *error)
{
	if (!load_machines(planning, error))
		return false;
	outlook_add_run(fingerprint, &planning->outlook);
	return prepare(planning, error);
}

bool planning_write(const struct planning *planning, const json_t *result,
		    void (*report)(const json_t *result, FILE *stream), struct error *error)
{
	CLEANUP(command_close) FILE *stream = command_open(planning->output);

	if (stream && planning->format == FORMAT_JSON)
		json_print(result, stream);
	else if (stream)
		report(result, stream);
	return command_wrote(stream, planning->output, error);
}

void planning_free(struct planning *planning)
{
	array_free(&planning->to);
	array_free(&planning->observed);
	outlook_free(&planning->outlook);
}
