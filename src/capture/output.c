#include "capture/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define LONGEST_NAME_PART 48
#define MOST_NAMESAKES 100000

char *output_name_part(const char *text)
{
	static const char safe[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+";
	char *part = alloc_checked(strndup(text, LONGEST_NAME_PART));

	for (char *c = part; *c; c++)
		if (!strchr(safe, *c) || (c == part && *c == '-'))
			*c = '_';
	return part;
}

char *output_name(const struct batch *batch, const char *label)
{
	char host[HOST_NAME_MAX + 1] = "", moment[32];
	time_t now = time(NULL);

	gethostname(host, sizeof(host) - 1);
	host[strcspn(host, ".")] = '\0';
	strftime(moment, sizeof(moment), "%Y%m%d-%H%M%S", localtime(&now));

	AUTO_FREE char *job = output_name_part(batch->job_id ?: label);
	AUTO_FREE char *step = output_name_part(batch->step ?: moment);
	AUTO_FREE char *node = output_name_part(batch->node ?: host);

	return alloc_printf("%s.%s.%s" PROFILE_EXTENSION, job, step, node);
}

static bool ends_in_slash(const char *named)
{
	return named && *named && named[strlen(named) - 1] == '/';
}

bool output_is_folder(const char *named)
{
	return !named || ends_in_slash(named) || file_is_folder(named);
}

static bool choose_path(struct output *output, const char *named, const char *name,
			struct error *error)
{
	if (named && !*named)
		return error_set(error, "cannot write a profile with an empty name");
	if (output_is_folder(named)) {
		if (named && !file_make_folders(named))
			return error_system(error, "cannot make the folder '%s'", named);
		output->path = alloc_printf("%s%s%s", named ?: "",
					    named && !ends_in_slash(named) ? "/" : "", name);
		return true;
	}

	struct stat status;
	bool exists = !stat(named, &status);

	if (exists && !S_ISREG(status.st_mode))
		return error_set(error, "cannot write the profile '%s': it is no regular file",
				 named);
	if (exists ? faccessat(AT_FDCWD, named, W_OK, AT_EACCESS) : errno != ENOENT)
		return error_system(error, "cannot write the profile '%s'", named);

	AUTO_FREE char *journal = alloc_printf("%s-journal", named);

	if (stat(journal, &status) && errno == ENAMETOOLONG)
		return error_system(error, "cannot write the profile '%s'", named);
	output->may_replace = true;
	/* Renaming would replace a link, not the file that it leads to. */
	output->path =
		!lstat(named, &status) && S_ISLNK(status.st_mode) ? realpath(named, NULL) : NULL;
	output->path = output->path ?: alloc_string(named);
	return true;
}

static bool make_temporary(struct output *output, struct error *error)
{
	int folder_length = basename(output->path) - output->path;
	AUTO_FREE char *pattern = alloc_printf("%.*s.whorl-XXXXXX", folder_length, output->path);
	AUTO_CLOSE int descriptor = mkostemp(pattern, O_CLOEXEC);

	if (descriptor < 0)
		return error_system(error, "cannot write the profile '%s'", output->path);
	fchmod(descriptor, 0600);
	output->temporary = TAKE(pattern);
	return true;
}

bool output_prepare(struct output *output, const char *named, const char *name,
		    const struct user *owner, struct error *error)
{
	*output = (struct output){0};
	user_enter(owner);

	bool done = choose_path(output, named, name, error) && make_temporary(output, error);

	user_leave(owner);
	return done || error_remedy(error, "Name a file or a folder that %s may write to with -o.",
				    owner->is_other ? owner->name : "you");
}

bool output_reserve(struct output *output, const struct user *owner, struct error *error)
{
	if (output->may_replace)
		return true;

	AUTO_FREE char *stem =
		alloc_copy(output->path, strlen(output->path) - strlen(PROFILE_EXTENSION));

	for (int next = 2;; next++) {
		user_enter(owner);

		AUTO_CLOSE int descriptor =
			open(output->path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);

		if (descriptor < 0)
			error_system(error, "cannot write the profile '%s'", output->path);
		user_leave(owner);
		if (descriptor >= 0 || error->number != EEXIST || next > MOST_NAMESAKES)
			return descriptor >= 0;
		free(output->path);
		output->path = alloc_printf("%s.%d" PROFILE_EXTENSION, stem, next);
	}
}

bool output_renew(struct output *output, const struct user *owner, struct error *error)
{
	user_enter(owner);

	bool done = make_temporary(output, error);

	user_leave(owner);
	return done;
}

void output_free(struct output *output, const struct user *owner)
{
	user_enter(owner);
	if (output->temporary)
		unlink(output->temporary);
	user_leave(owner);
	free(output->temporary);
	free(output->path);
}
