#include "store/run_list.h"

#include <stdatomic.h>

#include "analysis/analysis.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"

/* Enough to hide the latency of a network file system, and few enough for a login node. */
#define READER_THREADS 4

struct file_result {
	run_list runs;
	char *failure;
	bool with_usage;
};

struct read_queue {
	const text_list *paths;
	const struct libraries *libraries;
	struct file_result *files; /* one for each path */
	atomic_size_t next;
};

static void add_run(const struct fingerprint *fingerprint, void *context)
{
	struct file_result *file = context;

	array_push(&file->runs, {summary_of(fingerprint, file->with_usage)});
}

/* Uses the summary stored in a profile if there is one. Any other file may hold several runs. */
static void read_file(struct file_result *file, const char *path, const struct libraries *libraries)
{
	struct run_summary *stored =
		analysis_is_profile(path) ? summary_read_stored(path, file->with_usage) : NULL;
	AUTO_FREE char *utf8_path = text_reversible(path);
	struct error error;

	if (stored) {
		array_push(&file->runs, {stored});
	} else if (!analysis_load_each(path, libraries, add_run, file, &error)) {
		file->failure = alloc_string(error.cause);
		run_list_free(&file->runs);
	}
	array_each (run, &file->runs)
		text_set(&(*run)->row.path, utf8_path);
}

static void *read_files(void *context)
{
	struct read_queue *queue = context;

	for (size_t i; (i = queue->next++) < queue->paths->count;)
		read_file(&queue->files[i], queue->paths->items[i], queue->libraries);
	return NULL;
}

static void warn_of_failures(const struct file_result *files, size_t count)
{
	const char *first = NULL;
	size_t failures = 0;

	for (size_t i = 0; i < count; i++) {
		failures += files[i].failure != NULL;
		first = first ?: files[i].failure;
	}
	if (failures == 1)
		log_warning("skipping a file: %s", first);
	else if (failures)
		log_warning("skipping %zu files that cannot be read; the first: %s", failures,
			    first);
}

void run_list_read(run_list *runs, const text_list *paths, bool with_usage,
		   const struct libraries *libraries)
{
	AUTO_FREE struct file_result *files = alloc_zeroed(paths->count, sizeof(*files));
	struct read_queue queue = {paths, libraries, files, 0};
	pthread_t threads[READER_THREADS - 1]; /* the caller is a reader too */
	size_t started = 0;

	for (size_t i = 0; i < paths->count; i++)
		files[i].with_usage = with_usage;
	while (started < COUNT_OF(threads) && thread_start(&threads[started], read_files, &queue))
		started++;
	read_files(&queue);
	while (started)
		pthread_join(threads[--started], NULL);
	warn_of_failures(files, paths->count);
	for (size_t i = 0; i < paths->count; i++) {
		array_each (run, &files[i].runs)
			array_push(runs, {*run});
		array_free(&files[i].runs);
		free(files[i].failure);
	}
}

void run_list_compact(run_list *runs)
{
	size_t kept = 0;

	array_each (run, runs)
		if (*run)
			runs->items[kept++] = *run;
	runs->count = kept;
}

struct stable_order {
	run_comparator *order;
	const void *context;
};

static int compare_stably(const void *first, const void *second, void *context)
{
	const struct run_summary *a = *(struct run_summary *const *)first,
				 *b = *(struct run_summary *const *)second;
	const struct stable_order *stable = context;

	return stable->order(a, b, stable->context) ?: ORDER(a->position, b->position);
}

void run_list_sort(run_list *runs, run_comparator *order, const void *context)
{
	for (size_t i = 0; i < runs->count; i++)
		runs->items[i]->position = i;
	if (runs->count)
		qsort_r(runs->items, runs->count, sizeof(struct run_summary *), compare_stably,
			&(struct stable_order){order, context});
}

void run_list_free(run_list *runs)
{
	array_each (run, runs)
		summary_free(run);
	array_free(runs);
}
