#include "store/run_list.h"

#include <stdatomic.h>
#include <string.h>

#include "analysis/analysis.h"
#include "base/log.h"
#include "base/thread.h"
#include "store/views/usage.h"

/* Enough to hide a network file system's delays, and few enough for a login node. */
#define READERS 4

struct shelf {
	summary_list runs;
	char *failure;
	bool with_usage;
};

struct reading {
	const path_list *paths;
	const struct libraries *libraries;
	struct shelf *shelves; /* by path */
	atomic_size_t next;
};

static void add_run(const json_t *fingerprint, void *context)
{
	struct shelf *shelf = context;
	json_t *row = array_push(&shelf->runs, summary_of(fingerprint))->row;

	if (shelf->with_usage)
		json_object_set_new(row, USAGE_KEY, site_usage_of(fingerprint));
}

static bool fetch(struct shelf *shelf, const char *path)
{
	struct summary stored;

	if (!analysis_is_profile(path) || !summary_fetch(path, &stored))
		return false;
	array_push(&shelf->runs, stored);
	if (shelf->with_usage && !summary_fetch_usage(path, &stored))
		library_free(&shelf->runs);
	return shelf->runs.count;
}

static void read_file(struct shelf *shelf, const char *path, const struct libraries *libraries)
{
	struct error error;

	if (!fetch(shelf, path) &&
	    !legacy_analysis_load_each(path, libraries, add_run, shelf, &error)) {
		shelf->failure = alloc_string(error.cause);
		library_free(&shelf->runs);
	}
	array_each (run, &shelf->runs)
		json_object_set_new(run->row, "path", json_name(path));
}

static void *read_files(void *context)
{
	struct reading *reading = context;

	for (size_t i; (i = reading->next++) < reading->paths->count;)
		read_file(&reading->shelves[i], reading->paths->items[i], reading->libraries);
	return NULL;
}

void library_read(summary_list *runs, const path_list *paths, bool with_usage,
		  const struct libraries *libraries)
{
	AUTO_FREE struct shelf *shelves = alloc_zeroed(paths->count + 1, sizeof(*shelves));
	struct reading reading = {paths, libraries, shelves, 0};
	pthread_t helpers[READERS - 1];
	size_t started = 0;

	for (size_t i = 0; i < paths->count; i++)
		shelves[i].with_usage = with_usage;
	while (started < COUNT_OF(helpers) && thread_start(&helpers[started], read_files, &reading))
		started++;
	read_files(&reading);
	while (started)
		pthread_join(helpers[--started], NULL);
	for (size_t i = 0; i < paths->count; i++) {
		if (shelves[i].failure)
			log_warning("skipping a file: %s", shelves[i].failure);
		array_each (run, &shelves[i].runs)
			array_push(runs, *run);
		array_free(&shelves[i].runs);
		free(shelves[i].failure);
	}
}

void library_free(summary_list *runs)
{
	array_each (run, runs)
		json_decref(run->row);
	array_free(runs);
}
