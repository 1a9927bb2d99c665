#include "report/html/html.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "compare/signature.h"
#include "plan/size.h"
#include "report/changes.h"
#include "report/headline.h"
#include "report/html/file_rows.h"
#include "report/html/flame_data.h"
#include "report/plans.h"
#include "report/requests.h"
#include "report/sizes.h"
#include "report/text.h"

/* Takes over the text. */
static void set_text(json_t *object, const char *key, char *text)
{
	json_object_set_new(object, key, json_text(text));
	free(text);
}

static json_t *new_data(const struct fingerprint *fingerprint)
{
	json_t *descriptions = json_object();

	for (int part = 0; part < PART_COUNT; part++)
		set_text(descriptions, part_names[part], headline_describe_part(fingerprint, part));
	return json_pack("{s:s, s:o}", "version", WHORL_VERSION, "parts", descriptions);
}

/* If every target is ruled out, the page has no resource request. */
static void add_size(json_t *data, const struct html_run *run)
{
	CLEANUP(size_advice_free)
	struct size_advice own = advice_for_run(run->fingerprint);
	char *script;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&script, &size));
	const struct size_advice *advice = run->placement ? run->advice : &own;
	AUTO_FREE char *target = text_printable(advice && advice->target ? advice->target : "", 0);

	if (*target)
		fprintf(stream, "# For %s\n", target);
	if (advice)
		request_style_find("slurm")->write(advice, stream);
	fclose(stream);
	json_object_set_new(data, "size", advice ? size_advice_to_json(advice) : json_null());
	set_text(data, "request", script);
}

static json_t *timelines_to_json(const struct task_timelines *timelines, struct redactor *redactor)
{
	static const char *const kinds[] = {"rank", "thread", "program"};
	json_t *rows = json_array();

	array_each (timeline, &timelines->rows) {
		AUTO_FREE char *alias = redactor && timeline->program
						? redact_program(redactor, timeline->program)
						: NULL;
		json_t *row = timelines->kind == TIMELINE_BY_RANK
				      ? json_pack("{s:i}", "rank", timeline->rank)
				      : json_pack("{s:o}", "program",
						  json_text(alias ?: timeline->program));

		if (timelines->kind == TIMELINE_BY_THREAD)
			json_object_set_new(row, "tid", json_count(timeline->tid));
		json_object_set_new(row, "cells", json_string(timeline->cells));
		json_array_append_new(rows, row);
	}
	return json_pack("{s:s, s:b, s:o}", "kind", kinds[timelines->kind], "is_blurred",
			 timelines->is_ambiguous, "rows", rows);
}

struct fingerprint *html_load(const char *path, const struct libraries *libraries,
			      struct profile **profile, struct analysis_details *details,
			      struct error *error)
{
	if (!analysis_is_profile(path))
		return analysis_load(path, libraries, error);
	if ((*profile = profile_read(path, error)))
		return analysis_with_details(*profile, libraries, details);
	return error->number == ENODATA ? analysis_load(path, libraries, error) : NULL;
}

void html_report(const struct html_run *run, FILE *stream)
{
	const struct fingerprint *fingerprint = run->fingerprint;
	struct signature signature = signature_of(fingerprint);
	AUTO_JSON json_t *data = new_data(fingerprint);
	AUTO_FREE char *command = fingerprint_command(fingerprint);
	AUTO_FREE char *plain = NULL;
	const char *name = fingerprint->program ?: fingerprint->job.name ?: "A job";
	AUTO_FREE char *title = alloc_printf("%s: whorl report", name);
	size_t size;
	FILE *memory = alloc_checked(open_memstream(&plain, &size));

	report_text(fingerprint, NULL, memory);
	fclose(memory);
	json_object_set_new(data, "run", fingerprint_to_json(fingerprint));
	json_object_set_new(data, "name", json_text(name));
	json_object_set_new(data, "command", json_text(command));
	set_text(data, "verdict", headline_verdict(fingerprint));
	set_text(data, "outcome", headline_outcome(fingerprint));
	json_object_set_new(data, "signature", signature_describe(&signature));
	json_object_set_new(
		data, "files",
		(run->profile ? file_rows_describe(run->profile,
						   run->details ? &run->details->code.tree : NULL,
						   run->redactor)
			      : NULL)
			?: json_null());
	json_object_set_new(data, "placement",
			    run->placement ? target_ranking_to_json(run->placement) : json_null());
	json_object_set_new(data, "lanes",
			    run->details
				    ? timelines_to_json(&run->details->timelines, run->redactor)
				    : json_null());
	json_object_set_new(data, "flame",
			    (run->details ? flame_data_describe(&run->details->code) : NULL)
				    ?: json_null());
	add_size(data, run);
	if (run->site)
		json_object_set_new(data, "job_key", json_text(run->site->job_key));
	template_write(TEMPLATE_REPORT, title, plain, data, run->site ? run->site->assets : NULL,
		       stream);
}

/* The words for each key that a comparison may name. */
static json_t *key_labels(const measure_list *measures)
{
	json_t *labels = json_object();

	array_each (measure, measures)
		json_object_set_new(labels, measure->key, json_text(measure->label));
	for (int setting = 0; setting < SETTING_COUNT; setting++)
		json_object_set_new(labels, setting_key(setting),
				    json_text(setting_label(setting)));
	return labels;
}

void html_comparison(const comparison_list *comparisons, FILE *stream)
{
	AUTO_JSON json_t *data = new_data(NULL);
	AUTO_JSON json_t *copy = comparisons_to_json(comparisons);
	AUTO_FREE char *plain = NULL;
	size_t size;
	FILE *memory = alloc_checked(open_memstream(&plain, &size));

	changes_print(comparisons, memory);
	fclose(memory);
	for (size_t i = 0; i < comparisons->count; i++) {
		const struct variant_comparison *comparison = &comparisons->items[i];
		json_t *object = json_array_get(json_object_get(copy, "comparisons"), i);

		set_text(object, "verdict", changes_verdict(comparison));
		for (size_t j = 0; j < comparison->changes.count; j++)
			json_object_set_new(
				json_array_get(json_object_get(object, "changes"), j), "is_notable",
				json_boolean(change_is_notable(&comparison->changes.items[j])));
	}
	json_object_update(data, copy);
	json_object_set_new(data, "labels", key_labels(comparisons->items->before->measures));
	template_write(TEMPLATE_COMPARISON, "whorl comparison", plain, data, NULL, stream);
}

void html_site_page(enum template_kind kind, const char *title, const char *plain, json_t *data,
		    FILE *stream)
{
	json_object_update_new(data, new_data(NULL));
	template_write(kind, title, plain, data, NULL, stream);
}
