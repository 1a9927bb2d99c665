#include "report/site/site_files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "store/entries.h"

#define STAMP_DIGITS 16
#define TEMPORARY_PREFIX ".whorl-unfinished-"
#define LONGEST_NAME 80

static bool is_page(const char *name)
{
	return !fnmatch("*.html", name, 0);
}

/* The name is in it, so that a copy which somebody keeps under another name is theirs. */
static char *last_line(const char *name, uint64_t stamp)
{
	return alloc_printf("%s whorl jobs: %s %016" PRIx64 " %s\n", is_page(name) ? "<!--" : "/*",
			    name, stamp, is_page(name) ? "-->" : "*/");
}

uint64_t site_file_stamp(const struct site_folder *folder, const char *name)
{
	struct stat status;

	if (fstatat(folder->file, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode) ||
	    status.st_uid != geteuid())
		return 0;

	AUTO_CLOSE int file =
		openat(folder->file, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	AUTO_FREE char *found = last_line(name, 0);
	ssize_t length = (ssize_t)strlen(found),
		digits = strrchr(found, ' ') - found - STAMP_DIGITS;

	if (status.st_size < length ||
	    pread(file, found, length, status.st_size - length) != length)
		return 0;

	uint64_t stamp = strtoull(found + digits, NULL, 16);
	AUTO_FREE char *expected = last_line(name, stamp);

	return strcmp(found, expected) ? 0 : stamp;
}

/* A crash of the machine can leave one of whorl's files empty. */
static bool is_free(const struct site_folder *folder, const char *name)
{
	struct stat status;

	return fstatat(folder->file, name, &status, AT_SYMLINK_NOFOLLOW) ||
	       (S_ISREG(status.st_mode) && !status.st_size && status.st_uid == geteuid());
}

static bool write_new(int folder, const char *name, const char *ending, site_file_writer *write,
		      const void *context)
{
	int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (file < 0)
		return false;

	FILE *stream = alloc_checked(fdopen(file, "w"));

	write(stream, context);
	fputs(ending, stream);

	bool has_failed = ferror(stream);

	return !fclose(stream) && !has_failed;
}

bool site_file_update(const struct site_folder *folder, const char *name, uint64_t stamp,
		      site_file_writer *write, const void *context, struct error *error)
{
	uint64_t old = site_file_stamp(folder, name);

	if (old == stamp)
		return true;
	if (!old && !is_free(folder, name)) {
		error_set(error, "cannot replace '%s': whorl did not write it", name);
		error->number = EEXIST;
		return error_remedy(error, "Move it away, or name another folder with -o.");
	}

	AUTO_FREE char *temporary = alloc_printf(TEMPORARY_PREFIX "%d", getpid());
	AUTO_FREE char *ending = last_line(name, stamp);

	unlinkat(folder->file, temporary, 0);
	if (write_new(folder->file, temporary, ending, write, context) &&
	    !renameat(folder->file, temporary, folder->file, name)) {
		folder->tally->written++;
		return true;
	}
	error_system(error, "cannot write '%s'", name);
	unlinkat(folder->file, temporary, 0);
	return false;
}

void site_folder_sweep(const struct site_folder *folder, const struct text_index *kept)
{
	CLEANUP(folder_entries_free) struct folder_entries entries = {0};

	if (lseek(folder->file, 0, SEEK_SET) || !folder_entries_read(&entries, folder->file))
		return;
	array_each (entry, &entries.names) {
		const char *name = (*entry)->d_name;

		if (!fnmatch(TEMPORARY_PREFIX "[0-9]*", name, 0))
			unlinkat(folder->file, name, 0);
		else if (!text_index_has(kept, name) && site_file_stamp(folder, name))
			folder->tally->removed += !unlinkat(folder->file, name, 0);
	}
}

int site_folder_open(int parent, const char *name, mode_t mode, bool creates)
{
	struct stat status;
	bool is_new = creates && !mkdirat(parent, name, mode);

	if (creates && !is_new && errno != EEXIST)
		return -1;

	int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder < 0)
		return -1;
	if (!fstat(folder, &status) && status.st_uid == geteuid() &&
	    (!(is_new || (creates && status.st_mode & ACCESSPERMS & ~mode)) ||
	     !fchmod(folder, mode)))
		return folder;
	close(folder);
	errno = EPERM;
	return -1;
}

uint64_t site_stamp(uint64_t stamp, const char *text)
{
	return hash_name(stamp, text ?: "", strlen(text ?: "")) ?: 1;
}

char *site_safe_name(const char *text)
{
	size_t length = strnlen(text, LONGEST_NAME);
	AUTO_FREE char *name = alloc_copy(text, length);

	for (char *letter = name; *letter; letter++)
		if (!(isascii(*letter) && isalnum(*letter)) && *letter != '_' &&
		    (letter == name || !strchr(".-@", *letter)))
			*letter = '_';
	if (length && !strcmp(name, text))
		return TAKE(name);
	return alloc_printf("%s+%016" PRIx64, name, site_stamp(0, text));
}
