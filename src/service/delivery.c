#include "service/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/output.h"
#include "model/merge/piece.h"

#define TICKET_PATTERN "ticket-"
#define MOST_NAMESAKES 100000

char *delivery_folder(const char *pattern, const char *job_id)
{
	AUTO_FREE char *here = *pattern == '/' ? NULL : get_current_dir_name();
	char *folder;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&folder, &size));

	if (here)
		fprintf(stream, "%s/", here);
	for (; *pattern; pattern++) {
		if (*pattern != '%' || (pattern[1] != 'u' && pattern[1] != 'j')) {
			fputc(*pattern, stream);
			continue;
		}

		const struct passwd *account = *++pattern == 'u' ? getpwuid(geteuid()) : NULL;
		AUTO_FREE char *part = *pattern == 'j' ? output_name_part(job_id ?: "none")
				       : account       ? alloc_string(account->pw_name)
						       : alloc_printf("%u", geteuid());

		fputs(part, stream);
	}
	fclose(stream);
	return folder;
}

/* Not TMPDIR, which a site may put on a shared file system, or remove when the job ends. */
static char *spool_folder(struct error *error)
{
	const char *given = getenv("WHORL_SPOOL");
	AUTO_FREE char *folder =
		alloc_printf("%s/whorl-spool-%u", given && *given ? given : "/tmp", geteuid());
	struct stat status;

	if ((mkdir(folder, 0700) && errno != EEXIST) || lstat(folder, &status))
		error_system(error, "cannot make the spool '%s'", folder);
	else if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
		 status.st_mode & (S_IWGRP | S_IWOTH))
		error_set(error, "cannot use the spool '%s': it is not yours alone", folder);
	else
		return TAKE(folder);
	error_remedy(error, "Set WHORL_SPOOL to a folder on the node's own storage.");
	return NULL;
}

bool delivery_prepare(struct delivery *delivery, struct error *error)
{
	AUTO_FREE char *folder = spool_folder(error);

	*delivery = (struct delivery){.ticket = -1};
	if (!folder)
		return false;
	delivery->ticket_path = alloc_printf("%s/" TICKET_PATTERN "XXXXXX", folder);
	delivery->ticket = mkostemp(delivery->ticket_path, O_CLOEXEC);
	delivery->spooled = alloc_printf("%s" PROFILE_EXTENSION, delivery->ticket_path);
	return (delivery->ticket >= 0 && !flock(delivery->ticket, LOCK_EX)) ||
	       error_system(error, "cannot write in the spool '%s'", folder);
}

void delivery_address(const struct delivery *delivery, const char *folder, const char *name)
{
	dprintf(delivery->ticket, "%s%s%s", folder,
		*folder && folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

static bool copy_whole(const char *from, int to)
{
	AUTO_CLOSE int file = open(from, O_RDONLY | O_CLOEXEC);
	ssize_t sent = -1;

	while (file >= 0 && (sent = sendfile(to, file, NULL, INT_MAX)) > 0)
		continue;
	return !sent;
}

/* A link never replaces a file. Some file systems have none. */
static char *give_free_name(const char *temporary, const char *wanted)
{
	AUTO_FREE char *path = alloc_string(wanted);
	int stem = strlen(wanted) - strlen(PROFILE_EXTENSION);

	for (int next = 2; next < MOST_NAMESAKES; next++) {
		if (!link(temporary, path) ||
		    (errno != EEXIST && access(path, F_OK) && !rename(temporary, path)))
			return TAKE(path);
		if (errno != EEXIST)
			break;
		free(path);
		path = alloc_printf("%.*s.%d" PROFILE_EXTENSION, stem, wanted, next);
	}
	return NULL;
}

char *delivery_complete(const struct delivery *delivery, struct error *error)
{
	AUTO_FREE char *wanted = file_read(delivery->ticket_path, PATH_MAX, NULL);

	if (!wanted || *wanted != '/' || strlen(wanted) <= strlen(PROFILE_EXTENSION)) {
		error_set(error, "the profile '%s' has no destination", delivery->spooled);
		return NULL;
	}

	AUTO_FREE char *folder = file_folder_of(wanted);
	AUTO_FREE char *temporary = alloc_printf("%s.whorl-XXXXXX", folder);
	int file = file_make_folders(folder) ? mkostemp(temporary, O_CLOEXEC) : -1;
	bool is_copied = file >= 0 && copy_whole(delivery->spooled, file);
	/* A network file system tells of a full disk only here. */
	char *path =
		file >= 0 && !close(file) && is_copied ? give_free_name(temporary, wanted) : NULL;

	if (!path) {
		error_system(error, "cannot move the profile to '%s'", folder);
		error_remedy(error,
			     "Make that folder writable. Until this user's next recording here "
			     "delivers it, it is in '%s'.",
			     delivery->spooled);
	}
	if (file >= 0)
		unlink(temporary);
	if (path)
		unlink(delivery->spooled);
	return path;
}

void delivery_free(struct delivery *delivery)
{
	if (delivery->ticket >= 0 && delivery->spooled && access(delivery->spooled, F_OK))
		unlink(delivery->ticket_path);
	close_descriptor(&delivery->ticket);
	free(delivery->ticket_path);
	free(delivery->spooled);
}

static void salvage(const char *ticket_path)
{
	struct delivery delivery = {alloc_printf("%s" PROFILE_EXTENSION, ticket_path),
				    alloc_string(ticket_path),
				    open(ticket_path, O_RDWR | O_CLOEXEC)};
	CLEANUP(pieces_free) piece_list pieces = {0};
	struct error unheeded;
	struct stat status;

	/* An empty one may not be locked yet. Reading the profile rolls back a commit that was cut
	 * off. */
	if (delivery.ticket >= 0 && !fstat(delivery.ticket, &status) && status.st_size &&
	    !flock(delivery.ticket, LOCK_EX | LOCK_NB)) {
		if (piece_read(&pieces, delivery.spooled, &unheeded))
			free(delivery_complete(&delivery, &unheeded));
	} else {
		close_descriptor(&delivery.ticket);
		delivery.ticket = -1;
	}
	delivery_free(&delivery);
}

void delivery_salvage(void)
{
	struct error unheeded;
	AUTO_FREE char *folder = spool_folder(&unheeded);
	AUTO_FREE char *pattern = alloc_printf("%s/" TICKET_PATTERN "??????", folder ?: "");
	glob_t found = {0};

	if (folder && !glob(pattern, 0, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc; i++)
			salvage(found.gl_pathv[i]);
	globfree(&found);
}
