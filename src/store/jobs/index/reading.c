#include "store/jobs/index/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/text.h"
#include "model/pinned.h"
#include "store/jobs/index/ledger.h"

/* Parsing JSON takes many times its size in memory, and a sparse file costs its owner nothing. */
#define LARGEST_FOREIGN_JSON_MIB 8

struct file_outcome {
	source_list sources;
	bool must_retry;
};

struct reading_batch {
	const struct open_store *store;
	const struct unread_file *files;
	struct file_outcome *outcomes;
};

static int compare_unread(const void *first, const void *second)
{
	return ORDER(((const struct unread_file *)first)->number,
		     ((const struct unread_file *)second)->number);
}

/* Records come first. Their files are large and span segments, which they then divide. */
unread_file_list reading_list_unread(const struct store_changes *changes)
{
	unread_file_list files = {0};

	array_each (change, &changes->origins) {
		bool has_records = text_starts_with(change->now.path, LEDGER_ORIGIN);

		array_each (file, &change->files)
			if (!change->has_same_files && !file->is_indexed)
				array_push(&files, {has_records ? -1 : source_number(file->name),
						    change, file});
	}
	array_sort(&files, compare_unread);
	return files;
}

/* Opens the very file that was listed. Its owner may since have put anything in its place. */
static int open_listed(int folder, const char *path, const struct unread_file *unread,
		       struct stat *status)
{
	AUTO_CLOSE int found = openat(folder, path, O_PATH | O_CLOEXEC);
	AUTO_FREE char *pinned = alloc_printf(PINNED_PREFIX "%d", found);

	if (found < 0 || fstat(found, status))
		return -1;
	errno = ESTALE;
	if (!S_ISREG(status->st_mode) ||
	    changes_stamp(status, unread->change->now.salt) != unread->file->stamp)
		return -1;
	return open(pinned, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static void add_record(const struct job_record *record, void *sources)
{
	sources_add_record(sources, record);
}

static bool may_pass(int failure)
{
	return failure == EIO || failure == ESTALE || failure == EMFILE;
}

/* A damaged file is put aside and its period fetched again. It may be the only copy. */
static void read_records(const struct open_store *store, const struct unread_file *unread,
			 struct file_outcome *outcome)
{
	struct stat status;
	AUTO_CLOSE int file = open_listed(store->ledger, unread->file->name, unread, &status);
	AUTO_FREE char *aside = alloc_printf("%s.damaged", unread->file->name);

	errno = 0;
	if (file >= 0 && ledger_read(file, add_record, &outcome->sources))
		return;
	if (file >= 0 && !may_pass(errno))
		renameat(store->ledger, unread->file->name, store->ledger, aside);
	sources_free(&outcome->sources);
	outcome->must_retry = true;
}

static void add_failure(source_list *sources, const struct unread_file *unread, const char *pinned,
			const char *path, const char *cause)
{
	const char *name = strstr(cause, pinned);
	AUTO_FREE char *reason = name ? alloc_printf("%.*s%s%s", (int)(name - cause), cause, path,
						     name + strlen(pinned))
				      : alloc_printf("'%s': %s", path, cause);

	sources_add_unreadable(sources, unread->file->name, reason);
}

static bool check_size(const struct open_store *store, const struct unread_file *unread,
		       const struct stat *status, const char *pinned, struct error *error)
{
	return status->st_size <= LARGEST_FOREIGN_JSON_MIB << 20 || !unread->change->is_shared ||
	       !status->st_uid || status->st_uid == geteuid() ||
	       status->st_uid == store->owners->administrator || analysis_is_profile(pinned) ||
	       error_set(error, "it is another user's, is no profile, and has over %d MiB",
			 LARGEST_FOREIGN_JSON_MIB);
}

static void read_runs(const struct open_store *store, const struct unread_file *unread,
		      struct file_outcome *outcome)
{
	AUTO_FREE char *path = alloc_printf("%s%s", unread->change->now.path, unread->file->name);
	struct stat status;
	AUTO_CLOSE int file = open_listed(store->folder, path, unread, &status);

	if (file < 0) {
		outcome->must_retry = errno != EACCES;
		return;
	}

	AUTO_FREE char *pinned = alloc_printf(PINNED_PREFIX "%d", file);
	CLEANUP(run_list_free) run_list runs = {0};
	struct error error;

	errno = 0;
	if (!check_size(store, unread, &status, pinned, &error) ||
	    !run_list_read_file(&runs, pinned, true, store->libraries, &error)) {
		outcome->must_retry = may_pass(errno);
		if (!outcome->must_retry)
			add_failure(&outcome->sources, unread, pinned, path, error.cause);
	}
	array_each (run, &runs) {
		text_set(&(*run)->row.path, path);
		if (unread->change->is_shared)
			owners_attribute(store->owners, *run, status.st_uid);
		sources_add_run(&outcome->sources, *run);
	}
}

static void read_one(size_t index, void *context)
{
	const struct reading_batch *batch = context;
	const struct unread_file *unread = &batch->files[index];

	(unread->number < 0 ? read_records : read_runs)(batch->store, unread,
							&batch->outcomes[index]);
}

void reading_add_sources(const struct open_store *store, const struct unread_file *files,
			 size_t count, source_list *sources)
{
	AUTO_FREE struct file_outcome *outcomes = alloc_zeroed(count + 1, sizeof(*outcomes));

	run_list_in_readers(count, read_one, &(struct reading_batch){store, files, outcomes});
	for (size_t i = 0; i < count; i++) {
		struct index_origin *origin = &files[i].change->now;

		if (outcomes[i].must_retry)
			origin->stamp = origin->listing = 0;
		array_each (source, &outcomes[i].sources) {
			source->origin = alloc_string(origin->path);
			source->name = alloc_string(files[i].file->name);
			source->stamp = files[i].file->stamp;
			array_push(sources, *source);
		}
		array_free(&outcomes[i].sources);
	}
}
