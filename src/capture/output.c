#include "capture/output.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "model/profile.h"

#define MAX_NAME_PART 48
#define MAX_NAME_NUMBER 100000
/* In the header of an SQLite database. */
#define APPLICATION_ID_OFFSET 68

char *output_name_part(const char *text)
{
	static const char safe[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+";
	char *part = alloc_checked(strndup(text, MAX_NAME_PART));

	for (char *c = part; *c; c++)
		if (!strchr(safe, *c) || (c == part && *c == '-'))
			*c = '_';
	return part;
}

char *output_name(const struct batch_job *batch, const char *label)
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

char *output_folder(const char *pattern, const char *job_id)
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

static bool ends_in_slash(const char *named)
{
	return named && *named && named[strlen(named) - 1] == '/';
}

bool output_is_folder(const char *named)
{
	return !named || ends_in_slash(named) || file_is_folder(named);
}

static struct file_stamp stamp_of(const struct stat *status)
{
	return (struct file_stamp){status->st_ino, status->st_size,
				   status->st_mtim.tv_sec * SECOND_NS + status->st_mtim.tv_nsec};
}

/* Any other SQLite database is the user's data. */
static bool is_replaceable(const char *path, const struct stat *status)
{
	AUTO_CLOSE int file = status->st_size ? file_open_regular(path, 0) : -1;
	uint32_t header[APPLICATION_ID_OFFSET / sizeof(uint32_t) + 1];

	return S_ISREG(status->st_mode) &&
	       (!status->st_size ||
		(file >= 0 && read(file, header, sizeof(header)) == sizeof(header) &&
		 profile_is_database((char *)header, sizeof(header)) &&
		 be32toh(header[COUNT_OF(header) - 1]) == PROFILE_APPLICATION_ID));
}

/*
 * SQLite would roll a file of that name back into the profile as its journal, and then remove it.
 */
static bool has_journal(const char *path)
{
	AUTO_FREE char *journal = alloc_printf("%s-journal", path);
	struct stat status;

	return lstat(journal, &status) ? errno == ENAMETOOLONG : status.st_size;
}

static bool refuse(const char *named, const char *why, struct error *error)
{
	error_set(error, "cannot write the profile '%s': %s", named, why);
	return error_remedy(error, "Name another file with -o. Only a profile or an empty file is "
				   "replaced.");
}

static bool cannot_write(const char *path, struct error *error)
{
	error_system(error, "cannot write the profile '%s'", path);
	return error_remedy(error, "With -o, name a file or folder that the profile's owner may "
				   "write to, and that has free space.");
}

static bool choose_file(struct output *output, const char *named, struct error *error)
{
	struct stat status, link;
	bool exists = !stat(named, &status);

	if (exists ? faccessat(AT_FDCWD, named, R_OK | W_OK, AT_EACCESS) : errno != ENOENT)
		return cannot_write(named, error);
	if (exists && !is_replaceable(named, &status))
		return refuse(named, "the file exists, and is not a profile", error);

	bool is_link = !lstat(named, &link) && S_ISLNK(link.st_mode);

	/* Renaming would replace a link, not the file that it leads to. */
	output->path = is_link ? realpath(named, NULL) : alloc_string(named);
	if (!output->path)
		return refuse(named, "it is a broken symbolic link", error);
	output->is_named = true;
	output->replaced = exists ? stamp_of(&status) : (struct file_stamp){0};
	if (exists && status.st_size && has_journal(output->path))
		free(profile_read_text(output->path, "node"));
	errno = 0;
	if (!has_journal(output->path))
		return true;
	return errno ? cannot_write(named, error)
		     : refuse(named,
			      "a file with the same name and the suffix -journal exists, and "
			      "SQLite would remove it",
			      error);
}

/* Where the file system allows, the test does not even change the folder's modification time. */
static bool check_folder(const struct output *output, struct error *error)
{
	AUTO_FREE char *folder = file_folder_of(output->path), *temporary = NULL;
	AUTO_CLOSE int file = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	struct statvfs disk;

	if (file < 0 && (file = output_begin(output, &temporary)) >= 0)
		unlink(temporary);
	if (file < 0)
		return cannot_write(output->path, error);
	if (fstatvfs(file, &disk) || !disk.f_blocks ||
	    disk.f_bfree * disk.f_frsize >= EMPTY_PROFILE_BYTES)
		return true;
	errno = ENOSPC;
	return cannot_write(output->path, error);
}

bool output_choose(struct output *output, const char *named, struct error *error)
{
	*output = (struct output){0};
	if (named && !*named)
		return refuse(named, "the name is empty", error);
	if (!output_is_folder(named))
		return choose_file(output, named, error) && check_folder(output, error);
	output->path = alloc_printf("%s%s", named ?: "", named && !ends_in_slash(named) ? "/" : "");
	return named && !file_make_folders(named) ? cannot_write(named, error)
						  : check_folder(output, error);
}

int output_begin(const struct output *output, char **temporary)
{
	AUTO_FREE char *folder = file_folder_of(output->path);

	*temporary = alloc_printf("%s.whorl-XXXXXX", folder);

	int file = mkostemp(*temporary, O_CLOEXEC);

	if (file >= 0)
		fchmod(file, 0600);
	return file;
}

static bool is_unchanged(const struct output *output)
{
	struct stat status;

	if (!output->is_named || lstat(output->path, &status))
		return false;

	struct file_stamp now = stamp_of(&status);

	return !memcmp(&now, &output->replaced, sizeof(now)) &&
	       is_replaceable(output->path, &status);
}

/* Unlike rename, link never replaces a file. Some file systems have no hard links. */
static bool take_free_name(const char *temporary, const char *path)
{
	struct stat status;

	if (!link(temporary, path)) {
		unlink(temporary);
		return true;
	}
	if (errno != EEXIST && lstat(path, &status))
		return !rename(temporary, path);
	errno = EEXIST;
	return false;
}

char *output_settle(const struct output *output, const char *temporary)
{
	AUTO_FREE char *path = alloc_string(output->path);
	const char *dot = strrchr(path, '.');
	int stem = dot && !strcmp(dot, PROFILE_EXTENSION) ? dot - path : (int)strlen(path);

	if (is_unchanged(output) && !has_journal(path))
		return rename(temporary, path) ? NULL : TAKE(path);
	for (int next = 2; next < MAX_NAME_NUMBER; next++) {
		errno = 0;
		if (!has_journal(path) && take_free_name(temporary, path)) {
			if (output->is_named && next > 2)
				log_warning("'%s' was created or changed while the job ran, so the "
					    "profile was saved as '%s'",
					    output->path, path);
			return TAKE(path);
		}
		if (errno && errno != EEXIST)
			break;
		free(path);
		path = alloc_printf("%.*s.%d" PROFILE_EXTENSION, stem, output->path, next);
	}
	return NULL;
}

void output_free(struct output *output)
{
	free(TAKE(output->path));
}
