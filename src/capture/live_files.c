#include "capture/live_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "capture/output.h"

#define SPREAD_S_PER_NODE 0.001
#define MAX_SPREAD_S 1

bool live_member_parse(struct live_member *member, const char *path, const char *extension)
{
	const char *name = basename(path), *dot = strrchr(name, '.');

	*member = (struct live_member){0};
	if (!dot || strcmp(dot, extension) != 0)
		return false;
	member->name = alloc_copy(name, dot - name);

	AUTO_FREE char *parts = alloc_string(member->name);
	char *rest = parts;

	member->job = alloc_string(strsep(&rest, "."));
	member->step = alloc_string(strsep(&rest, "."));
	member->node = alloc_string(strsep(&rest, "."));
	if (!rest || !*member->job || strchr(rest, '.'))
		return false;
	member->attempt = strtol(rest, &rest, 10);
	return *rest == '-';
}

void live_member_free(struct live_member *member)
{
	free(member->name);
	free(member->job);
	free(member->step);
	free(member->node);
	*member = (struct live_member){0};
}

char *live_folder_path(const char *beside, const struct live_member *member, uid_t owner)
{
	AUTO_FREE char *folder = file_folder_of(beside);

	return alloc_printf("%s.whorl-live-%s.%ld.%u", folder, member->job, member->attempt, owner);
}

int live_folder_open(const char *path, uid_t owner)
{
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (folder >= 0 && !fstat(folder, &status) && status.st_uid == owner &&
	    !(status.st_mode & (S_IRWXG | S_IRWXO)))
		return folder;
	close_descriptor(&folder);
	return -1;
}

double live_spread_s(double nodes)
{
	return fmin(nodes * SPREAD_S_PER_NODE, MAX_SPREAD_S);
}

static char *note_path(const char *spooled)
{
	return alloc_printf("%s-running", spooled);
}

bool live_files_note(const char *spooled, const char *destination, long attempt)
{
	AUTO_FREE char *note = note_path(spooled);
	AUTO_FREE char *summary =
		alloc_printf("%.*s.%ld-%d" RUNNING_EXTENSION,
			     (int)(strlen(destination) - strlen(PROFILE_EXTENSION)), destination,
			     attempt, getpid());

	return !symlink(summary, note);
}

char *live_files_noted(const char *spooled)
{
	AUTO_FREE char *note = note_path(spooled);
	char path[PATH_MAX];
	ssize_t length = readlink(note, path, sizeof(path));

	return length > 0 ? alloc_copy(path, length) : NULL;
}

char *live_files_scratch(const char *spooled)
{
	return alloc_printf("%s" SNAPSHOT_EXTENSION, spooled);
}

/* It stops at the first, since a large job's folder has thousands. */
static bool has_members(int folder)
{
	DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	bool has_one = !listing;

	for (const struct dirent *entry; !has_one && (entry = readdir(listing));)
		has_one = *entry->d_name != '.' && strcmp(entry->d_name, LIVE_REQUEST) != 0;
	if (listing)
		closedir(listing);
	return has_one;
}

static void leave_folder(const char *summary, uid_t owner)
{
	/* The member goes last: a reader waits for the profile until then. */
	static const char *const extensions[] = {SNAPSHOT_EXTENSION "~", SNAPSHOT_EXTENSION,
						 RUNNING_EXTENSION "~", MEMBER_EXTENSION};
	CLEANUP(live_member_free) struct live_member member;

	if (!live_member_parse(&member, summary, RUNNING_EXTENSION))
		return;

	AUTO_FREE char *path = live_folder_path(summary, &member, owner);
	AUTO_CLOSE int folder = live_folder_open(path, owner);

	for (size_t i = 0; folder >= 0 && i < COUNT_OF(extensions); i++) {
		AUTO_FREE char *name = alloc_printf("%s%s", member.name, extensions[i]);

		unlinkat(folder, name, 0);
	}
	if (folder < 0 || has_members(folder))
		return;
	unlinkat(folder, LIVE_REQUEST, 0);
	rmdir(path);
}

void live_files_remove(const char *spooled)
{
	AUTO_FREE char *note = note_path(spooled);
	struct stat status;

	if (lstat(note, &status))
		return;

	AUTO_FREE char *summary = live_files_noted(spooled), *scratch = live_files_scratch(spooled);
	AUTO_FREE char *journal = alloc_printf("%s-journal", scratch);

	/* The note's owner is the job's, even if root acts for that user. */
	if (summary) {
		unlink(summary);
		leave_folder(summary, status.st_uid);
	}
	unlink(journal);
	unlink(scratch);
	unlink(note);
}
