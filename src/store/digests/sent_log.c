#include "store/digests/sent_log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define NOBODY 65534
#define MOST_MESSAGES 1000000
/* A job's start moves when it is requeued or joined with accounting. Later, its id may be reused.
 */
#define SAME_JOB_S (30.0 * 24 * HOUR_S)

/* On NFS, what root makes may belong to nobody. */
static bool is_trusted(const struct stat *log, uid_t store_owner)
{
	return !(log->st_mode & (S_IWGRP | S_IWOTH)) &&
	       (log->st_uid == geteuid() || log->st_uid == store_owner ||
		(!geteuid() && log->st_uid == NOBODY));
}

static bool open_trusted(int *log, const char *path, int flags, uid_t store_owner,
			 struct error *error)
{
	struct stat status;

	*log = open(path, flags);
	if (*log < 0 || fstat(*log, &status))
		return error_system(error, "cannot open '%s', the log of sent digests", path);
	if (is_trusted(&status, store_owner))
		return true;
	close(*log);
	*log = -1;
	return error_set(error, "another user can change '%s', the log of sent digests", path);
}

bool sent_log_open(int *log, const char *store, const char *path, bool will_send,
		   struct error *error)
{
	AUTO_FREE char *in_store = alloc_printf("%s/" SENT_LOG_NAME, store);
	int flags = path ? FOLDER_FLAGS & ~O_NOFOLLOW : FOLDER_FLAGS;
	struct stat status = {.st_uid = geteuid()};

	*log = -1;
	if (!path && stat(store, &status))
		return error_system(error, "cannot open '%s'", store);
	/* Otherwise a user would take the name that the administrator needs. */
	if (will_send && geteuid() && status.st_uid != geteuid())
		error_set(error, "only root or the owner of '%s' may keep a log of digests there",
			  store);
	else if (will_send && mkdir(path ?: in_store, 0700) && errno != EEXIST)
		error_system(error, "cannot make '%s', the log of sent digests", path ?: in_store);
	else if (open_trusted(log, path ?: in_store, flags, status.st_uid, error) || !will_send)
		return true;
	return error_remedy(error, "Name a folder of your own with --sent-log, in every run.");
}

static char *id_of(const struct job_row *job)
{
	const char *id = job->raw_id ?: job->id;
	AUTO_FREE char *other = alloc_printf("%s %s", job->started_at ?: "", job->program ?: "");

	return text_printable(id ?: other, 0);
}

char *sent_log_line(const struct job_row *job)
{
	AUTO_FREE char *id = id_of(job);

	return alloc_printf("%.0f %s\n", either(job_start_s(job), 0), id);
}

static bool read_message(struct sent_jobs *sent, int folder, unsigned long number,
			 const job_filter_list *filters)
{
	AUTO_FREE char *name = alloc_printf("%lu", number), *line = NULL;
	int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	size_t size = 0;

	/* Old files may have been cleaned away. */
	if (file < 0)
		return errno == ENOENT;

	AUTO_FCLOSE FILE *stream = alloc_checked(fdopen(file, "r"));

	while (getline(&line, &size, stream) > 0) {
		char *id;
		double start_s = (double)strtoll(line, &id, 10);

		if (id == line || *id++ != ' ' || !strchr(id, '\n')) {
			errno = EBADMSG;
			return false;
		}
		if (!start_s ||
		    job_filters_allow_period(filters, UTC_TEXT(fmax(start_s - SAME_JOB_S, 0)),
					     UTC_TEXT(start_s + SAME_JOB_S)))
			array_push(&sent->jobs, {hash_name(0, id, strcspn(id, "\n")), start_s});
	}
	return !ferror(stream);
}

static bool count_messages(struct sent_jobs *sent, int folder)
{
	DIR *listing = fdopendir(fcntl(folder, F_DUPFD_CLOEXEC, 0));
	const struct dirent *entry;

	if (!listing)
		return false;
	for (errno = 0; (entry = readdir(listing)); errno = 0) {
		char *end;
		unsigned long number = strtoul(entry->d_name, &end, 10);

		if (!*end && number > sent->messages && number <= MOST_MESSAGES)
			sent->messages = number;
	}

	int failure = errno;

	closedir(listing);
	errno = failure;
	return !failure;
}

/* Equal if they are the same job. */
static int compare_loosely(const void *first, const void *second)
{
	const struct sent_job *a = first, *b = second;

	return ORDER(a->id_hash, b->id_hash)
		       ?: fabs(a->start_s - b->start_s) < SAME_JOB_S
			  ? 0
			  : ORDER(a->start_s, b->start_s);
}

static int compare_exactly(const void *first, const void *second)
{
	const struct sent_job *a = first, *b = second;

	return ORDER(a->id_hash, b->id_hash) ?: ORDER(a->start_s, b->start_s);
}

bool sent_jobs_read(struct sent_jobs *sent, int log, const char *user,
		    const job_filter_list *filters, struct error *error)
{
	AUTO_CLOSE int folder = log < 0 ? -1 : openat(log, user, FOLDER_FLAGS);

	if (log < 0 || (folder < 0 && errno == ENOENT))
		return true;
	if (folder < 0 || !count_messages(sent, folder))
		return error_system(error, "cannot read the log of digests sent to %s", user);
	/* A listing can miss a file that was added meanwhile, so each is opened by its number. */
	for (unsigned long number = 1; number <= sent->messages; number++)
		if (!read_message(sent, folder, number, filters))
			return error_system(error, "cannot read %s/%lu in the log of sent digests",
					    user, number);
	array_sort(&sent->jobs, compare_exactly);
	return true;
}

bool sent_jobs_have(const struct sent_jobs *sent, const struct job_row *job)
{
	if (!sent->jobs.count)
		return false;

	AUTO_FREE char *id = id_of(job);
	struct sent_job wanted = {hash_name(0, id, strlen(id)), either(job_start_s(job), 0)};

	return bsearch(&wanted, sent->jobs.items, sent->jobs.count, sizeof(wanted),
		       compare_loosely);
}

void sent_jobs_free(struct sent_jobs *sent)
{
	array_free(&sent->jobs);
}

/* Returns the name of a new file that holds the text durably, or NULL. */
static char *write_draft(int folder, const char *text)
{
	AUTO_FREE char *name =
		alloc_printf("draft.%d.%lld", getpid(), (long long)clock_read_ns(CLOCK_REALTIME));
	int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (file < 0)
		return NULL;

	FILE *stream = alloc_checked(fdopen(file, "w"));
	bool is_written = fputs(text, stream) >= 0 && !fflush(stream) && !fsync(file);

	if (!fclose(stream) && is_written)
		return TAKE(name);

	int failure = errno;

	unlinkat(folder, name, 0);
	errno = failure;
	return NULL;
}

bool sent_log_claim(int log, const char *user, const struct sent_jobs *sent, const char *lines,
		    struct error *error)
{
	if (!mkdirat(log, user, 0700))
		fsync(log);

	AUTO_CLOSE int folder = openat(log, user, FOLDER_FLAGS);
	AUTO_FREE char *name = alloc_printf("%lu", sent->messages + 1);
	AUTO_FREE char *draft = folder < 0 ? NULL : write_draft(folder, lines);
	bool is_claimed = draft && !linkat(folder, draft, folder, name, 0);
	struct stat status;

	if (!is_claimed)
		error_system(error, "cannot add %s/%s to the log of sent digests", user, name);
	if (!draft)
		return false;
	/* On NFS, a link() whose reply was lost is repeated, and then fails. */
	is_claimed = is_claimed || (!fstatat(folder, draft, &status, 0) && status.st_nlink == 2);
	unlinkat(folder, draft, 0);
	fsync(folder);
	return is_claimed;
}

/* Removing the file would let two senders claim different numbers for the same jobs. */
bool sent_log_release(int log, const char *user, const struct sent_jobs *sent, struct error *error)
{
	AUTO_CLOSE int folder = openat(log, user, FOLDER_FLAGS);
	AUTO_FREE char *name = alloc_printf("%lu", sent->messages + 1);
	AUTO_FREE char *draft = folder < 0 ? NULL : write_draft(folder, "");

	return (draft && !renameat(folder, draft, folder, name)) ||
	       error_system(error, "cannot empty %s/%s in the log of sent digests", user, name);
}
