#include "capture/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/live_files.h"
#include "capture/spools.h"
#include "model/merge/input.h"

#define TICKET_PREFIX "ticket-"
#define SPARE_SUFFIX "~"
/* Stands in for the path before the profile has begun, and after it has been delivered. */
#define NO_DESTINATION "-"

/* A ticket file holds the absolute path, a NUL, and this. */
struct ticket_header {
	struct file_stamp replaced;
	int32_t is_named, is_of_user;
};

static uid_t id_of(const struct user *owner)
{
	return owner->is_other ? owner->uid : geteuid();
}

/* Resolves symbolic links in the folder, so that any spelling of the path matches. */
static char *absolute(const char *path)
{
	AUTO_FREE char *folder = file_folder_of(path), *real = realpath(folder, NULL),
		       *here = real || *path == '/' ? NULL : getcwd(NULL, 0);

	if (real)
		return alloc_printf("%s/%s", real[1] ? real : "", basename(path));
	return here ? alloc_printf("%s/%s", here, path) : alloc_string(path);
}

static bool clear_destination(const struct delivery *delivery)
{
	return pwrite(delivery->ticket, NO_DESTINATION, 1, 0) == 1;
}

static bool has_no_destination(const struct delivery *delivery)
{
	char first;

	return pread(delivery->ticket, &first, 1, 0) == 1 && first == *NO_DESTINATION;
}

/* Readers hold a shared OFD lock on the ticket, which is independent of the recorder's flock. */
static bool try_reader_lock(int ticket, int type)
{
	return !fcntl(ticket, F_OFD_SETLK, &(struct flock){.l_type = type}) ||
	       (errno != EAGAIN && errno != EACCES);
}

static void discard(const struct delivery *delivery)
{
	static const char *const suffixes[] = {"", "-journal", SPARE_SUFFIX};

	if (!try_reader_lock(delivery->ticket, F_WRLCK))
		return;
	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		AUTO_FREE char *path = alloc_printf("%s%s", delivery->spooled, suffixes[i]);

		unlink(path);
	}
	unlink(delivery->ticket_path);
}

static bool make_empty(const char *path)
{
	AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return file >= 0 && !fchmod(file, 0600);
}

static bool create_ticket(struct delivery *delivery, struct error *error)
{
	AUTO_FREE char *folder = file_folder_of(delivery->output.path);
	AUTO_FREE char *spool = spools_choose(id_of(delivery->owner), folder, error);

	if (!spool)
		return false;
	delivery->ticket_path = alloc_printf("%s/" TICKET_PREFIX "XXXXXX", spool);

	AUTO_CLOSE int made = mkostemp(delivery->ticket_path, O_CLOEXEC);

	/*
	 * If standard error is closed, the ticket must not get its descriptor, or warnings would go
	 * into it.
	 */
	delivery->ticket = made < 0 ? -1 : fcntl(made, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	delivery->spooled = alloc_printf("%s" PROFILE_EXTENSION, delivery->ticket_path);
	/* This may fail on a file system without locks, where no other process gets one. */
	flock(delivery->ticket, LOCK_EX);
	if (delivery->ticket >= 0 && clear_destination(delivery) && make_empty(delivery->spooled))
		return true;
	error_system(error, "cannot write in the spool folder '%s'", spool);
	if (made >= 0)
		unlink(delivery->ticket_path);
	return error_remedy(error, "Free some space there, or set WHORL_SPOOL to another folder.");
}

void delivery_redirect(struct delivery *delivery, const char *folder)
{
	free(delivery->output.path);
	delivery->output.path = alloc_printf("%s/", folder);
}

bool delivery_open_for(struct delivery *delivery, const char *folder, const struct user *owner,
		       struct error *error)
{
	*delivery = (struct delivery){.owner = owner, .is_of_service = true, .ticket = -1};
	delivery_redirect(delivery, folder);
	user_enter(owner);

	bool is_open = create_ticket(delivery, error);

	user_leave(owner);
	return is_open;
}

void delivery_set_destination(struct delivery *delivery, const char *name)
{
	struct output *output = &delivery->output;
	struct ticket_header header = {output->replaced, output->is_named,
				       !delivery->is_of_service};

	if (!output->is_named) {
		AUTO_FREE char *folder = output->path;

		output->path = alloc_printf("%s%s", folder, name);
	}
	user_enter(delivery->owner);

	AUTO_FREE char *path = absolute(output->path);
	struct iovec parts[] = {{path, strlen(path) + 1}, {&header, sizeof(header)}};

	user_leave(delivery->owner);
	if (pwritev(delivery->ticket, parts, COUNT_OF(parts), 0) < 0)
		log_warning("cannot write '%s': %m", delivery->ticket_path);
}

/* Fills in the output. */
static bool read_ticket(struct delivery *delivery)
{
	char text[PATH_MAX + sizeof(struct ticket_header) + 1] = "";
	struct ticket_header header;

	if (pread(delivery->ticket, text, sizeof(text) - 1, 0) <= 0 || *text != '/' ||
	    strlen(text) >= PATH_MAX)
		return false;
	memcpy(&header, text + strlen(text) + 1, sizeof(header));
	output_free(&delivery->output);
	delivery->output = (struct output){alloc_string(text), header.is_named, header.replaced};
	delivery->is_of_service = !header.is_of_user;
	return true;
}

bool delivery_reload(struct delivery *delivery)
{
	struct delivery addressed = {.ticket = delivery->ticket};
	struct output *output = &delivery->output;

	if (!read_ticket(&addressed))
		return false;
	if (!output->is_named) {
		AUTO_FREE char *folder = output->path;

		output->path = alloc_printf("%s%s", folder, basename(addressed.output.path));
	}
	output_free(&addressed.output);
	return true;
}

char *delivery_spare(const struct delivery *delivery, struct error *error)
{
	AUTO_FREE char *path = alloc_printf("%s" SPARE_SUFFIX, delivery->spooled);

	user_enter(delivery->owner);

	bool is_made = make_empty(path) || error_system(error, "cannot write '%s'", path);

	user_leave(delivery->owner);
	return is_made ? TAKE(path) : NULL;
}

static bool copy_whole(const char *from, int to)
{
	AUTO_CLOSE int file = open(from, O_RDONLY | O_CLOEXEC);
	ssize_t sent = -1;

	while (file >= 0 && (sent = sendfile(to, file, NULL, INT_MAX)) > 0)
		continue;
	return !sent;
}

/* Leaves errno set. */
static char *deliver(const struct delivery *delivery)
{
	AUTO_FREE char *temporary = NULL;
	int file = output_begin(&delivery->output, &temporary);

	if (file < 0)
		return NULL;

	bool is_copied = copy_whole(delivery->spooled, file);
	/* A network file system may report a full disk only at the close. */
	char *path = !close(file) && is_copied ? output_settle(&delivery->output, temporary) : NULL;
	int number = errno;

	live_files_remove(delivery->spooled);
	if (!path)
		unlink(temporary);
	else if (clear_destination(delivery))
		discard(delivery);
	errno = number;
	return path;
}

static char *deliver_making_folder(const struct delivery *delivery)
{
	AUTO_FREE char *folder = file_folder_of(delivery->output.path);

	return file_make_folders(folder) ? deliver(delivery) : NULL;
}

char *delivery_complete(const struct delivery *delivery, struct error *error)
{
	struct delivery addressed = *delivery;

	addressed.output.path = NULL;
	user_enter(delivery->owner);

	char *path = deliver_making_folder(delivery);

	/* The job may have removed the current folder. */
	if (!path && errno == ENOENT && read_ticket(&addressed))
		path = deliver_making_folder(&addressed);
	if (!path) {
		error_system(error, "cannot write the profile '%s'", delivery->output.path);
		error_remedy(error,
			     "Free some space there, or make the folder writable. Until your next "
			     "recording on this node delivers the profile, it is in '%s'.",
			     delivery->spooled);
	}
	user_leave(delivery->owner);
	output_free(&addressed.output);
	return path;
}

static void free_delivery(struct delivery *delivery)
{
	close_descriptor(&delivery->ticket);
	output_free(&delivery->output);
	free(delivery->ticket_path);
	free(delivery->spooled);
	*delivery = (struct delivery){0};
}

/*
 * Returns whether the profile has left the spool. It does not recreate a folder that the user
 * removed.
 */
static bool salvage(const struct delivery *delivery)
{
	CLEANUP(merge_inputs_free) merge_input_list inputs = {0};
	AUTO_FREE char *folder = file_folder_of(delivery->output.path), *path = NULL;

	if (!delivery->is_of_service && !file_is_folder(folder))
		return false;
	/* Reading the profile rolls back a commit that was cut off. */
	if (merge_input_read(&inputs, delivery->spooled, &(struct error){0}))
		path = deliver_making_folder(delivery);
	return path;
}

struct ticket_search {
	const char *path; /* absolute; or NULL for all */
	bool delivers;
	void (*visit)(const char *spooled, void *context);
	void *context;
};

static void deliver_or_visit(const char *ticket_path, const struct ticket_search *search)
{
	CLEANUP(free_delivery)
	struct delivery found = {.spooled = alloc_printf("%s" PROFILE_EXTENSION, ticket_path),
				 .ticket_path = alloc_string(ticket_path),
				 .ticket = open(ticket_path, O_RDWR | O_CLOEXEC | O_NOFOLLOW |
								     O_NONBLOCK | O_NOCTTY)};
	bool is_sought = read_ticket(&found) &&
			 (!search->path || text_path_is_within(found.output.path, search->path));

	/*
	 * An empty ticket may not be locked yet. What was read before taking the lock may be out of
	 * date.
	 */
	if (search->delivers && (is_sought || has_no_destination(&found)) &&
	    !flock(found.ticket, LOCK_EX | LOCK_NB)) {
		if (has_no_destination(&found))
			discard(&found);
		else if (read_ticket(&found) && salvage(&found))
			return;
		flock(found.ticket, LOCK_UN);
	}
	if (!is_sought || !search->visit || found.is_of_service ||
	    (!try_reader_lock(found.ticket, F_RDLCK) && has_no_destination(&found)) ||
	    !read_ticket(&found))
		return;
	search->visit(found.spooled, search->context);
	found.ticket = -1; /* stays open, so that its lock keeps the profile in the spool */
}

static void search_spool(const char *spool, void *search)
{
	AUTO_FREE char *pattern = alloc_printf("%s/" TICKET_PREFIX "??????", spool);
	glob_t found = {0};

	if (!glob(pattern, 0, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc; i++)
			deliver_or_visit(found.gl_pathv[i], search);
	globfree(&found);
}

static char *resolve_path(const char *path)
{
	return realpath(path, NULL) ?: absolute(path);
}

bool delivery_open(struct delivery *delivery, const char *named, const struct user *owner,
		   struct error *error)
{
	*delivery = (struct delivery){.owner = owner, .ticket = -1};
	user_enter(owner);

	AUTO_FREE char *path = output_is_folder(named) ? NULL : resolve_path(named);

	/* An earlier profile with this name is delivered first, and later replaced. */
	if (path)
		spools_each(id_of(owner), NULL, search_spool,
			    &(struct ticket_search){.path = path, true});

	bool is_open =
		output_choose(&delivery->output, named, error) && create_ticket(delivery, error);

	user_leave(owner);
	return is_open;
}

void delivery_close(struct delivery *delivery)
{
	const struct user *owner = delivery->owner;
	AUTO_FREE char *folder = delivery->spooled ? file_folder_of(delivery->output.path) : NULL;

	if (!owner)
		return;
	free_delivery(delivery);
	if (!folder)
		return;
	user_enter(owner);
	spools_each(id_of(owner), folder, search_spool, &(struct ticket_search){.delivers = true});
	spools_remove_fallback(id_of(owner), folder);
	user_leave(owner);
}

void delivery_recover_abandoned(void)
{
	spools_each(geteuid(), NULL, search_spool, &(struct ticket_search){.delivers = true});
}

void delivery_find(const char *path, void (*visit)(const char *spooled, void *context),
		   void *context)
{
	AUTO_FREE char *sought = resolve_path(path);
	AUTO_FREE char *folder =
		file_is_folder(sought) ? alloc_string(sought) : file_folder_of(sought);
	struct ticket_search search = {sought, true, visit, context};
	struct stat status;

	spools_each(geteuid(), folder, search_spool, &search);
	search.delivers = false;
	/* Under sudo the profile is the caller's. Only the folder's owner could put one there
	 * anyway. */
	if (!geteuid() && !stat(folder, &status) && status.st_uid)
		spools_each(status.st_uid, folder, search_spool, &search);
}
