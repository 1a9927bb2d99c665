#include "store/shrink.h"

#include <errno.h>
#include <fts.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "base/text_list.h"
#include "capture/live_files.h"
#include "capture/output.h"
#include "model/profile.h"
#include "store/job_files.h"
#include "store/shrink_job.h"
#include "store/worker.h"

#define NOBODY 65534
#define MAX_WARNINGS 10
/* No run takes this long over one job, so an older temporary file is one that a killed run left. */
#define STALE_TEMPORARY_S (24 * 3600)
/* A recording renews its summary much sooner. */
#define STALE_SUMMARY_S 3600

struct shrink_run {
	const struct shrink_rule *rule;
	const struct libraries *libraries;
	struct shrink_totals *totals;
	time_t now;
};

/* A user's file or folder, within folders that are not theirs. */
struct owned_path {
	uid_t owner;
	char *path;
};

typedef ARRAY(struct owned_path) owned_path_list;
typedef ARRAY(struct aged_file) aged_file_list;

static void note_failure(const struct shrink_run *run, const char *cause)
{
	if (run->totals->failures++ < MAX_WARNINGS)
		log_warning("leaving a job as it is: %s", cause);
}

static bool is_hidden(const FTSENT *entry)
{
	return *entry->fts_name == '.' && !text_starts_with(entry->fts_name, SHRINK_TEMPORARY);
}

/* Root enters no user's folder itself: it may not on NFS, and the user can change it meanwhile. */
static bool find_owned_paths(const char *folder, owned_path_list *paths, struct error *error)
{
	FTS *walk = alloc_checked(fts_open((char *[]){(char *)folder, NULL},
					   FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL));
	bool is_read = true;

	for (FTSENT *entry; is_read && (entry = fts_read(walk));) {
		bool is_folder = entry->fts_info == FTS_D;

		if (!entry->fts_level && !is_folder && entry->fts_info != FTS_DP) {
			errno = entry->fts_errno ?: ENOTDIR;
			is_read = error_system(error, "cannot read '%s'", folder);
		}
		if (!is_read || (!is_folder && entry->fts_info != FTS_F))
			continue;

		uid_t owner = entry->fts_statp->st_uid;

		if (entry->fts_level && is_hidden(entry)) {
			fts_set(walk, entry, FTS_SKIP);
		} else if (!is_folder ? !geteuid() || owner == geteuid()
				      : !geteuid() && owner && owner != NOBODY &&
						!(entry->fts_statp->st_mode & S_ISVTX)) {
			array_push(paths, {owner, alloc_string(entry->fts_path)});
			fts_set(walk, entry, FTS_SKIP);
		}
	}
	fts_close(walk);
	return is_read;
}

static char *job_of_file(const char *path)
{
	const char *name = basename(path);

	if (job_file_has_job_id(name))
		return alloc_copy(name, strcspn(name, "."));

	AUTO_FREE char *job = profile_read_text(path, "job_id") ?: profile_read_text(path, "step");

	return job ? output_name_part(job) : alloc_printf("/%s", path);
}

static bool is_summary_of_running_job(const struct shrink_run *run, const char *name,
				      const struct stat *status)
{
	return !strcmp(strrchr(name, '.') ?: "", RUNNING_EXTENSION) &&
	       run->now - status->st_mtime < STALE_SUMMARY_S;
}

static void find_files(const struct shrink_run *run, const char *path, aged_file_list *files)
{
	FTS *walk = alloc_checked(
		fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL));

	for (FTSENT *entry; (entry = fts_read(walk));) {
		const struct stat *status = entry->fts_statp;

		if (entry->fts_level && is_hidden(entry))
			fts_set(walk, entry, FTS_SKIP);
		if (entry->fts_info != FTS_F || status->st_uid != geteuid())
			continue;

		const char *name = basename(entry->fts_path);

		if (text_starts_with(name, SHRINK_TEMPORARY)) {
			if (!run->rule->is_dry_run &&
			    run->now - status->st_ctime > STALE_TEMPORARY_S)
				unlink(entry->fts_path);
		} else if (is_summary_of_running_job(run, name, status)) {
			array_push(files, {alloc_string(entry->fts_path), *status,
					   alloc_copy(name, strcspn(name, "."))});
		} else if (*name != '.' && job_file_is_profile(name)) {
			array_push(files, {alloc_string(entry->fts_path), *status,
					   job_of_file(entry->fts_path)});
		}
	}
	fts_close(walk);
}

static int compare_files(const void *first, const void *second)
{
	const struct aged_file *a = first, *b = second;

	return strcmp(a->job, b->job) ?: strcmp(a->path, b->path);
}

/* Then another run is at work on the same job. */
static bool was_any_shrunk_meanwhile(const struct aged_file *files, size_t count)
{
	struct stat now;

	for (size_t i = 0; i < count; i++)
		if (!aged_file_is_shrunk(&files[i]) && !lstat(files[i].path, &now) &&
		    now.st_mode & S_ISVTX)
			return true;
	return false;
}

/* Some files, or paths, for a worker. Its result is the totals. */
struct shrink_task {
	struct shrink_run run;
	const void *items;
	size_t count;
};

static bool run_worker(const struct shrink_run *run, bool (*task)(void *, void *, struct error *),
		       const void *items, size_t count)
{
	struct worker worker = {task, &(struct shrink_task){*run, items, count}, run->totals,
				sizeof(*run->totals), .is_detached = true};

	return worker_run(&worker, &(struct error){0});
}

static bool shrink_files(void *context, void *result, struct error *error)
{
	struct shrink_task *task = context;
	const struct aged_file *files = task->items;
	struct shrink_totals *totals = task->run.totals = result;
	double before = totals->bytes;

	if (shrink_job(files, task->count, task->run.libraries, &totals->bytes, error)) {
		totals->jobs++;
		for (size_t i = 0; i < task->count; i++)
			totals->profiles += !aged_file_is_shrunk(&files[i]);
	} else if (totals->bytes != before || !was_any_shrunk_meanwhile(files, task->count)) {
		note_failure(&task->run, error->cause);
	}
	return true;
}

/* Each job has its own process, so that one that exhausts memory does not hold up all others. */
static void shrink_if_due(const struct shrink_run *run, const struct aged_file *files, size_t count)
{
	size_t whole = 0;
	double bytes = 0;
	struct error error;

	for (size_t i = 0; i < count; i++) {
		if ((double)(run->now - files[i].status.st_mtime) < run->rule->age_s ||
		    !job_file_is_profile(files[i].path))
			return;
		whole += !aged_file_is_shrunk(&files[i]);
		bytes += aged_file_is_shrunk(&files[i]) ? 0 : (double)files[i].status.st_size;
	}
	if (whole && run->rule->is_dry_run) {
		run->totals->jobs++;
		run->totals->profiles += whole;
		run->totals->bytes += bytes;
	} else if (whole && !run_worker(run, shrink_files, files, count)) {
		error_set(&error, "the analysis of '%s' did not finish", files->path);
		note_failure(run, error.cause);
	}
}

static bool become(uid_t owner)
{
	const struct passwd *account = getpwuid(owner);
	gid_t group = account ? account->pw_gid : NOBODY;

	return owner == geteuid() ||
	       (!(account ? initgroups(account->pw_name, group) : setgroups(0, NULL)) &&
		!setresgid(group, group, group) && !setresuid(owner, owner, owner) &&
		!prctl(PR_SET_DUMPABLE, 0) && !prctl(PR_SET_PDEATHSIG, SIGKILL));
}

static bool shrink_as_owner(void *context, void *totals, struct error *error)
{
	static aged_file_list files; /* the worker's own, until it exits */
	struct shrink_task *task = context;
	const struct owned_path *paths = task->items;
	struct shrink_run *run = &task->run;

	run->totals = totals;
	/* The user may not be able to reach the folder that holds their files. */
	if (!become(paths->owner) || (access(paths->path, F_OK) && errno == EACCES))
		return error_system(error, "cannot reach '%s'", paths->path);
	for (size_t i = 0; i < task->count; i++)
		find_files(run, paths[i].path, &files);
	array_sort(&files, compare_files);
	for (size_t first = 0, end = 0; first < files.count; first = end) {
		while (end < files.count && !strcmp(files.items[first].job, files.items[end].job))
			end++;
		shrink_if_due(run, files.items + first, end - first);
	}
	return true;
}

static int compare_owners(const void *a, const void *b)
{
	return ORDER(((const struct owned_path *)a)->owner, ((const struct owned_path *)b)->owner);
}

static void owned_paths_free(owned_path_list *paths)
{
	array_each (owned, paths)
		free(owned->path);
	array_free(paths);
}

bool shrink_folder(const char *folder, const struct shrink_rule *rule,
		   const struct libraries *libraries, struct shrink_totals *totals,
		   struct error *error)
{
	CLEANUP(owned_paths_free) owned_path_list paths = {0};
	AUTO_FREE char *real = realpath(folder, NULL);

	if (!real)
		return error_system(error, "cannot read '%s'", folder);
	if (!find_owned_paths(real, &paths, error))
		return false;

	struct shrink_run run = {rule, libraries, totals, time(NULL)};

	array_sort(&paths, compare_owners);
	for (size_t first = 0, end = 0; first < paths.count; first = end) {
		while (end < paths.count && paths.items[end].owner == paths.items[first].owner)
			end++;
		if (run_worker(&run, shrink_as_owner, paths.items + first, end - first))
			continue;
		log_warning("cannot shrink the profiles of user %u, such as '%s'",
			    paths.items[first].owner, paths.items[first].path);
		totals->failures++;
	}
	return true;
}
