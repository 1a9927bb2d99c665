#include "store/run_list.h"

#include <stdatomic.h>

#include "analysis/analysis.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"

/* Enough to hide the latency of a network file system, and few enough for a login node. */
#define READER_THREADS 4
/* More files that cannot be read are only counted. */
#define MAX_NAMED_FAILURES 3

struct file_result {
	run_list runs;
	char *failure;
};

struct run_sink {
	run_list *runs;
	bool with_usage;
};

static void add_run(const struct fingerprint *fingerprint, void *context)
{
	const struct run_sink *sink = context;

	array_push(sink->runs, {summary_of(fingerprint, sink->with_usage)});
}

bool run_list_read_file(run_list *runs, const char *path, bool with_usage,
			const struct libraries *libraries, struct error *error)
{
	struct run_summary *stored =
		analysis_is_profile(path) ? summary_read_stored(path, with_usage) : NULL;

	if (stored) {
		array_push(runs, {stored});
		return true;
	}
	if (analysis_load_each(path, libraries, add_run, &(struct run_sink){runs, with_usage},
			       error))
		return true;
	run_list_free(runs);
	return false;
}

struct read_queue {
	size_t count;
	void (*read)(size_t index, void *context);
	void *context;
	atomic_size_t next;
};

static void *take_turns(void *context)
{
	struct read_queue *queue = context;

	for (size_t i; (i = queue->next++) < queue->count;)
		queue->read(i, queue->context);
	return NULL;
}

void run_list_in_readers(size_t count, void (*read)(size_t index, void *context), void *context)
{
	struct read_queue queue = {count, read, context, 0};
	pthread_t threads[READER_THREADS - 1]; /* the caller is a reader too */
	size_t started = 0;

	while (started < COUNT_OF(threads) && started + 1 < count &&
	       thread_start(&threads[started], take_turns, &queue))
		started++;
	take_turns(&queue);
	while (started)
		pthread_join(threads[--started], NULL);
}

struct listed_paths {
	const text_list *paths;
	bool with_usage;
	const struct libraries *libraries;
	struct file_result *files; /* one for each path */
};

static void read_path(size_t index, void *context)
{
	const struct listed_paths *list = context;
	struct file_result *file = &list->files[index];
	AUTO_FREE char *utf8_path = text_reversible(list->paths->items[index]);
	struct error error;

	if (!run_list_read_file(&file->runs, list->paths->items[index], list->with_usage,
				list->libraries, &error))
		file->failure = alloc_string(error.cause);
	array_each (run, &file->runs)
		text_set(&(*run)->row.path, utf8_path);
}

static void warn_of_failures(const struct file_result *files, size_t count)
{
	const char *first = NULL;
	size_t failures = 0;

	for (size_t i = 0; i < count; i++) {
		failures += files[i].failure != NULL;
		first = first ?: files[i].failure;
	}
	for (size_t i = 0; i < count && failures <= MAX_NAMED_FAILURES; i++)
		if (files[i].failure)
			log_warning("skipping a file: %s", files[i].failure);
	if (failures > MAX_NAMED_FAILURES)
		log_warning("skipping %zu files that cannot be read; the first: %s", failures,
			    first);
}

void run_list_read(run_list *runs, const text_list *paths, bool with_usage,
		   const struct libraries *libraries)
{
	AUTO_FREE struct file_result *files = alloc_zeroed(paths->count, sizeof(*files));

	run_list_in_readers(paths->count, read_path,
			    &(struct listed_paths){paths, with_usage, libraries, files});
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
