#include "report/site/site.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/log.h"
#include "report/html/html.h"
#include "report/site/collect.h"
#include "report/site/job_reports.h"
#include "report/site/user_part.h"
#include "store/entries.h"
#include "store/layout.h"
#include "store/worker.h"

#define USERS_FOLDER "users"
#define LOCK_FILE ".whorl-lock"
#define NOBODY 65534
/* The users share the site's reports equally, within the two other limits. */
#define REPORTS_OF_SITE 20000
#define MOST_REPORTS_OF_USER 200
#define FEWEST_REPORTS_OF_USER 10
/* One user's profiles may hold up the others' reports for this long. */
#define ANALYSIS_S_OF_USER 600

struct site_update {
	const struct site_request *request;
	struct site_folder top;
	int users, lock;
	char *caller;
	struct row_spool spool, overview;
	size_t failed_parts;
};

struct part_task {
	const struct site_update *site;
	const struct spool_user *listed; /* NULL to remove the part */
	const struct user *owner;
	int folder;
	double analysis_s;
};

static void site_free(struct site_update *site)
{
	close_descriptor(&site->top.file);
	close_descriptor(&site->users);
	close_descriptor(&site->lock);
	free(site->caller);
	row_spool_free(&site->spool);
	row_spool_free(&site->overview);
}

/* Whoever owns a link chooses where it leads. */
static bool is_link_of_another(const char *path)
{
	AUTO_FREE char *rest = alloc_string(path);
	struct stat status;

	for (char *end = rest + strlen(rest); end; end = strrchr(rest, '/')) {
		*end = '\0';
		if (!lstat(rest, &status) && S_ISLNK(status.st_mode) && status.st_uid)
			return true;
	}
	return false;
}

static bool open_top(struct site_update *site, struct error *error)
{
	const char *path = site->request->folder;
	struct stat status;

	if (!geteuid() && is_link_of_another(path)) {
		error_set(error, "cannot write to '%s': a user's link leads there", path);
		return error_remedy(error, "Name the folder itself, or run whorl as that user.");
	}

	mode_t mask = umask(022);
	bool exists = file_is_folder(path) || file_make_folders(path);

	umask(mask);
	site->top.file = exists ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	if (site->top.file < 0 || fstat(site->top.file, &status)) {
		error_system(error, "cannot use '%s' as a folder", path);
		return error_remedy(error, "Name a folder that you may write to with -o.");
	}
	if (!(status.st_mode & S_ISVTX) && (status.st_uid != geteuid() || status.st_mode & S_IWOTH))
		log_warning("other users can replace the pages in '%s', though not read them",
			    path);
	return true;
}

/* On a file system without locks, two runs at once still write only whole files. */
static bool lock(struct site_update *site, struct error *error)
{
	struct stat status;

	site->lock = openat(site->top.file, LOCK_FILE,
			    O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	if (fstat(site->lock, &status) || status.st_uid != geteuid() ||
	    !flock(site->lock, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK)
		return true;
	error_set(error, "cannot update '%s': another whorl is updating it", site->request->folder);
	return error_remedy(error, "Try again when it has finished.");
}

static bool collect_task(void *context, void *jobs, struct error *error)
{
	struct site_update *site = context;

	return site_collect(&site->request->query, site->caller, &site->spool, &site->overview,
			    jobs, error);
}

/* A process of its own runs the query, so that no user's worker inherits the others' jobs. */
static bool collect(struct site_update *site, struct error *error)
{
	struct worker worker = {collect_task, site, &site->top.tally->jobs,
				.result_size = sizeof(size_t)};

	return row_spool_open(&site->spool, error) && row_spool_open(&site->overview, error) &&
	       worker_run(&worker, error) && row_spool_scan(&site->spool, error);
}

static size_t reports_of_user(const struct site_update *site)
{
	double share = floor((double)REPORTS_OF_SITE / (double)site->spool.users.count);

	return (size_t)either(site->request->reports_per_user,
			      fmax(fmin(share, MOST_REPORTS_OF_USER), FEWEST_REPORTS_OF_USER));
}

static bool part_task(void *context, void *tally, struct error *error)
{
	const struct part_task *task = context;
	const struct site_update *site = task->site;
	CLEANUP(listing_free) struct job_listing listing = {0};
	struct user_part part = {{task->folder, tally},
				 site->request->query.libraries,
				 reports_of_user(site),
				 task->analysis_s};

	if ((task->listed && !row_spool_read(&site->spool, task->listed, &listing.bytes, error)) ||
	    !worker_confine(task->owner, task->folder, error))
		return false;
	if (!task->listed) {
		user_part_remove(&part.folder, false);
		return true;
	}
	listing_parse(&listing);
	return user_part_update(&part, &listing, error);
}

/* Of the two passes over a part, only the last one counts its reports. */
static bool run_part(const struct part_task *task, bool *has_pending, struct error *error)
{
	struct site_tally part = {0}, *all = task->site->top.tally;
	struct worker worker = {part_task, (void *)task, &part, sizeof(part), .is_detached = true};
	bool is_done = worker_run(&worker, error);

	all->written += part.written;
	all->removed += part.removed;
	*has_pending = is_done && part.pending_reports && !task->analysis_s;
	if (!*has_pending) {
		all->reports += part.reports;
		all->failed_reports += part.failed_reports;
		all->pending_reports += part.pending_reports;
	}
	return is_done;
}

static struct user account_of(uid_t uid, const struct passwd *account)
{
	if (geteuid() || !uid)
		return (struct user){.uid = geteuid()};
	return (struct user){true, uid, account ? account->pw_gid : NOBODY,
			     account ? alloc_string(account->pw_name) : NULL,
			     account ? alloc_string(account->pw_dir) : NULL};
}

/* The part of a name that is no account's, nor a user id, stays with the caller. */
static struct user owner_for(const char *name)
{
	const struct passwd *account = geteuid() ? NULL : getpwnam(name);
	unsigned long number = name[strspn(name, "0123456789")] ? 0 : strtoul(name, NULL, 10);

	if (account)
		return account_of(account->pw_uid, account);
	return number < (uid_t)-1 ? account_of(number, getpwuid(number)) : account_of(0, NULL);
}

static int open_part(const struct site_update *site, const char *name, struct stat *status)
{
	int folder = openat(site->users, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder < 0 || !fstat(folder, status))
		return folder;
	close(folder);
	return -1;
}

/* The folder stays if it holds anything that is not whorl's. */
static void remove_part(const struct site_update *site, const char *name)
{
	struct stat status;
	AUTO_CLOSE int folder = open_part(site, name, &status);

	if (folder < 0)
		return;

	CLEANUP(user_free) struct user owner = account_of(status.st_uid, getpwuid(status.st_uid));

	run_part(&(struct part_task){site, NULL, &owner, folder, 0}, &(bool){0},
		 &(struct error){0});
	unlinkat(site->users, name, AT_REMOVEDIR);
}

/* Only the caller can write to `users`, so a part's folder is what the caller put there. */
static int claim_part(const struct site_update *site, const char *name, const struct user *owner)
{
	struct stat status;

	/* The name has passed to another account. */
	if (!fstatat(site->users, name, &status, AT_SYMLINK_NOFOLLOW) &&
	    status.st_uid != owner->uid)
		remove_part(site, name);

	bool is_new = !mkdirat(site->users, name, 0700);
	int folder = is_new || errno == EEXIST ? open_part(site, name, &status) : -1;

	if (folder < 0)
		return -1;
	errno = EEXIST;
	if ((is_new ? !owner->is_other || !fchown(folder, owner->uid, owner->gid)
		    : status.st_uid == owner->uid) &&
	    ((status.st_mode & ACCESSPERMS) == 0700 || !fchmod(folder, 0700)))
		return folder;
	close(folder);
	return -1;
}

/* Returns whether reports are left for a second pass. */
static bool update_part(struct site_update *site, const struct spool_user *listed,
			double analysis_s)
{
	CLEANUP(user_free) struct user owner = owner_for(listed->name);
	AUTO_FREE char *name = site_safe_name(listed->name);
	AUTO_CLOSE int folder = claim_part(site, name, &owner);
	bool has_pending = false;
	struct error error;

	if (folder >= 0 ? run_part(&(struct part_task){site, listed, &owner, folder, analysis_s},
				   &has_pending, &error)
			: error_system(&error, "cannot give the folder to its user"))
		return has_pending;
	log_warning("%s/%s is not up to date: %s", USERS_FOLDER, name, error.cause);
	site->failed_parts++;
	return false;
}

static bool part_has(const struct site_update *site, const char *part, const char *name)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", part, name);

	return !fstatat(site->users, path, &(struct stat){0}, AT_SYMLINK_NOFOLLOW);
}

static void remove_other_parts(const struct site_update *site, bool keeps_listed)
{
	CLEANUP(folder_entries_free) struct folder_entries entries = {0};
	AUTO_TEXT_INDEX struct text_index kept = {0};

	array_each (user, &site->spool.users) {
		AUTO_FREE char *name = site_safe_name(user->name);

		text_index_add(&kept, name);
	}
	if (!folder_entries_read(&entries, site->users))
		return;
	array_each (entry, &entries.names) {
		if (!(keeps_listed && text_index_has(&kept, (*entry)->d_name)) &&
		    (part_has(site, (*entry)->d_name, SITE_INDEX) ||
		     part_has(site, (*entry)->d_name, REPORTS_FOLDER)))
			remove_part(site, (*entry)->d_name);
	}
}

static void write_overview(FILE *stream, const void *text)
{
	AUTO_JSON json_t *data = json_loads(text, 0, NULL);

	html_site_page(TEMPLATE_OVERVIEW, "Jobs of all users: whorl",
		       "The jobs of all users. Each user's part is in " USERS_FOLDER "/.\n", data,
		       stream);
}

static bool overview_task(void *context, void *tally, struct error *error)
{
	struct site_update *site = context;
	struct site_folder top = {site->top.file, tally};
	spool_bytes text = {0};
	bool is_written =
		row_spool_scan(&site->overview, error) &&
		row_spool_read(&site->overview, site->overview.users.items, &text, error) &&
		site_file_update(&top, SITE_INDEX,
				 site_stamp(template_hash(TEMPLATE_OVERVIEW), text.items),
				 write_overview, text.items, error);

	/* The folder may have been the caller's own part until now. */
	if (is_written)
		user_part_remove(&top, true);
	array_free(&text);
	return is_written;
}

/* Every page comes before any analysis, so that the site works long before it is complete. */
static bool write_parts(struct site_update *site, struct error *error)
{
	AUTO_FREE bool *has_pending = alloc_zeroed(site->spool.users.count, sizeof(*has_pending));
	struct worker overview = {overview_task, site, site->top.tally,
				  .result_size = sizeof(struct site_tally)};
	const struct spool_user *users = site->spool.users.items;

	site->users = site_folder_open(site->top.file, USERS_FOLDER, 0755, true);
	if (site->users < 0) {
		error_system(error, "cannot use '" USERS_FOLDER "' as a folder");
		return error_remedy(error, "Move it away, or name another folder with -o.");
	}
	for (size_t i = 0; i < site->spool.users.count; i++)
		has_pending[i] = update_part(site, &users[i], 0);
	if (!worker_run(&overview, error))
		return false;
	remove_other_parts(site, true);
	for (size_t i = 0; i < site->spool.users.count; i++) {
		if (!has_pending[i])
			continue;
		log_progress("writing the reports of user %zu of %zu", i + 1,
			     site->spool.users.count);
		update_part(site, &users[i], ANALYSIS_S_OF_USER);
	}
	if (!site->failed_parts)
		return true;
	error_set(error, "cannot update the parts of %zu of %zu users", site->failed_parts,
		  site->spool.users.count);
	return error_remedy(error, "The rest of the site is up to date.");
}

static bool write_own_part(struct site_update *site, struct error *error)
{
	struct part_task task = {site, site->spool.users.items, &(struct user){0}, site->top.file,
				 0};
	size_t removed;
	bool has_pending;

	if (!run_part(&task, &has_pending, error))
		return false;
	/* The site may have had other users until now. */
	removed = site->top.tally->removed;
	site->users = site_folder_open(site->top.file, USERS_FOLDER, 0, false);
	remove_other_parts(site, false);
	if (site->top.tally->removed > removed)
		unlinkat(site->top.file, USERS_FOLDER, AT_REMOVEDIR);
	task.analysis_s = INFINITY;
	return !has_pending || run_part(&task, &has_pending, error);
}

bool site_write(const struct site_request *request, struct site_tally *tally, struct error *error)
{
	CLEANUP(site_free)
	struct site_update site = {
		request, {-1, tally}, -1, -1, .caller = layout_user_name(geteuid())};

	*tally = (struct site_tally){0};
	if (!collect(&site, error) || !open_top(&site, error) || !lock(&site, error))
		return false;
	tally->users = tally->jobs ? site.spool.users.count : 0;

	bool is_own =
		site.spool.users.count == 1 && (!*site.spool.users.items->name ||
						!strcmp(site.spool.users.items->name, site.caller));

	return (is_own ? write_own_part(&site, error) : write_parts(&site, error)) ||
	       error_wrap(error, "in '%s'", request->folder);
}
