#include "store/views/usage.h"

#include <string.h>
#include <time.h>

#include "base/text.h"

#define NUMBER(key) json_number_at(fingerprint, key)

json_t *site_usage_of(const json_t *fingerprint)
{
	double nodes =
		fmax(json_array_size(json_at(fingerprint, "nodes")) ?: NUMBER("job.nodes"), 1);
	/* An import has only the fullest node's. */
	double peak_bytes =
		either(NUMBER("memory.peak_bytes"), nodes * NUMBER("memory.node_peak_bytes"));
	double beyond_peak_bytes = either(
		either(NUMBER("memory.upper_bound_bytes"), NUMBER("memory.charged_peak_bytes")) -
			NUMBER("memory.node_peak_bytes"),
		NUMBER("memory.tmpfs_bytes"));

	return json_pack(
		"{s:o, s:b, s:b, s:b, s:o, s:o, s:o, s:o, s:o, s:o, s:O?}", "recorded",
		json_text(json_text_at(fingerprint, "job.recorded")), "is_nested",
		json_is_true(json_at(fingerprint, "job.is_nested")), "launches",
		legacy_has_gap(fingerprint, NAME_LIST("ranks-outside")), "is_partial",
		legacy_has_gap(fingerprint,
			       NAME_LIST("unfinished", "cut-short", "end-unseen", "attached",
					 "nodes-missing", "container-outside")),
		"step_nodes", json_count(NUMBER("job.nodes")), "cpu_s",
		json_figure(legacy_billed_cpu_s(fingerprint) + fmax(NUMBER("runtime.cpu_s"), 0)),
		"peak_bytes",
		json_count(peak_bytes + nodes * (fmax(NUMBER("memory.mapped_file_bytes"), 0) +
						 fmax(beyond_peak_bytes, 0))),
		"requested_cpus", json_count(NUMBER("request.cpus")), "requested_nodes",
		json_count(either(NUMBER("request.nodes"), nodes)), "requested_bytes",
		json_count(NUMBER("request.memory_bytes")), "file_systems",
		json_at(fingerprint, "files.file_systems"));
}

/* Nextflow numbers each pipeline's tasks from 1, so an import's id is not enough. */
char *site_job_key(const struct summary *run)
{
	const char *id = json_text_at(run->row, "job_id");

	if (id && json_text_at(run->row, USAGE_KEY ".recorded"))
		return alloc_printf("job %s %s", id, json_text_at(run->row, "user") ?: "");
	return alloc_printf("run %s %s", json_text_at(run->row, "path"), id ?: "");
}

static int compare_jobs(const void *a, const void *b)
{
	return strcmp(json_text_at(((const struct summary *)a)->row, "job_key"),
		      json_text_at(((const struct summary *)b)->row, "job_key"));
}

size_t site_job_size(const summary_list *runs, const struct summary *first)
{
	size_t size = 1;

	while (first + size < runs->items + runs->count && !compare_jobs(first, first + size))
		size++;
	return size;
}

/* The least kind that a job has is the one that counts. */
static int kind_of(const struct summary *run)
{
	if (json_is_true(json_at(run->row, USAGE_KEY ".is_nested")))
		return 2;
	return text_is_in(json_text_at(run->row, USAGE_KEY ".recorded"), NAME_LIST("merged"));
}

void site_drop_repeats(summary_list *runs)
{
	summary_list kept = {0};

	array_each (run, runs) {
		AUTO_FREE char *key = site_job_key(run);

		json_object_set_new(run->row, "job_key", json_text(key));
	}
	array_sort(runs, compare_jobs);
	for (struct summary *first = runs->items, *end; first && first < runs->items + runs->count;
	     first = end) {
		int least = kind_of(first);

		end = first + site_job_size(runs, first);
		for (const struct summary *run = first; run < end; run++)
			least = least < kind_of(run) ? least : kind_of(run);
		for (const struct summary *run = first; run < end; run++)
			if (kind_of(run) == least)
				array_push(&kept, {json_incref(run->row), run->signature});
	}
	library_free(runs);
	*runs = kept;
}

double site_start_s(const struct summary *run)
{
	struct tm moment = {0};

	return strptime(json_text_at(run->row, "started_at") ?: "", "%Y-%m-%dT%H:%M:%S", &moment)
		       ? (double)timegm(&moment)
		       : NAN;
}
