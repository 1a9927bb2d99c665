#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

#define KERNEL_FILE_LIMIT (64 << 20)
#define FIRST_READ_BYTES 4096

static bool is_larger(int descriptor, size_t limit)
{
	struct stat status;

	return !fstat(descriptor, &status) && (size_t)status.st_size > limit;
}

char *file_read(const char *path, size_t limit, size_t *size)
{
	AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *content = NULL;
	size_t used = 0, capacity = 0;
	ssize_t got;

	if (descriptor < 0)
		return NULL;
	do {
		if (used == capacity) {
			capacity = capacity * 2 + FIRST_READ_BYTES;
			content = alloc_resize(content, capacity + 1, 1);
		}
		got = TEMP_FAILURE_RETRY(read(descriptor, content + used, capacity - used));
		if (got < 0)
			return NULL;
		used += got;
		if (used > limit || (used == FIRST_READ_BYTES && is_larger(descriptor, limit))) {
			errno = EFBIG;
			return NULL;
		}
	} while (got);
	content[used] = '\0';
	if (size)
		*size = used;
	return TAKE(content);
}

__attribute__((format(printf, 1, 0))) static char *read_text(const char *format, va_list arguments)
{
	char path[PATH_MAX];
	size_t size;

	vsnprintf(path, sizeof(path), format, arguments);
	char *text = file_read(path, KERNEL_FILE_LIMIT, &size);

	if (text && size && text[size - 1] == '\n')
		text[size - 1] = '\0';
	return text;
}

char *file_text(const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	char *text = read_text(path_format, arguments);
	va_end(arguments);
	return text;
}

static bool parse_number(const char *text, uint64_t *value)
{
	if (!isdigit((unsigned char)*text)) {
		errno = EINVAL;
		return false;
	}
	*value = strtoull(text, NULL, 10);
	return true;
}

bool file_number(uint64_t *value, const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	AUTO_FREE char *text = read_text(path_format, arguments);
	va_end(arguments);
	return text && parse_number(text, value);
}

bool file_field(const char *text, const char *key, uint64_t *value)
{
	size_t length = strlen(key);

	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncmp(line, key, length) != 0)
			continue;
		size_t gap = strspn(line + length, ": \t");

		if (gap)
			return parse_number(line + length + gap, value);
	}
	return false;
}

int file_open_regular(const char *path, uint64_t inode)
{
	struct stat status;

	if (stat(path, &status))
		return -1;
	errno = ENOENT;
	if (!S_ISREG(status.st_mode) || (inode && status.st_ino != inode))
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

bool file_is_same(const char *a, const char *b)
{
	struct stat first, second;

	return !stat(a, &first) && !stat(b, &second) && S_ISREG(first.st_mode) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool file_make_folders(const char *path)
{
	if (!mkdir(path, 0777) || errno == EEXIST)
		return true;
	if (errno != ENOENT || !*path)
		return false;

	AUTO_FREE char *copy = alloc_string(path);
	const char *parent = dirname(copy);

	/* The current folder may have been removed. */
	return strcmp(parent, path) != 0 && file_make_folders(parent) &&
	       (!mkdir(path, 0777) || errno == EEXIST);
}

bool file_replace(const char *path, const char *text)
{
	AUTO_FREE char *draft = alloc_printf("%s.new", path);
	FILE *file = fopen(draft, "we");
	bool is_written = file && fputs(text, file) >= 0;

	return file && !fclose(file) && is_written && !rename(draft, path);
}

bool file_set(const char *text, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);

	AUTO_CLOSE int file = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);

	return file >= 0 && dprintf(file, "%s\n", text) > 0;
}

bool file_is_folder(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

char *file_read_text(const char *path, size_t limit)
{
	struct stat status;
	size_t size = 0;
	bool is_small =
		!stat(path, &status) && S_ISREG(status.st_mode) && (size_t)status.st_size <= limit;
	AUTO_FREE char *text = is_small ? file_read(path, limit, &size) : NULL;

	return text && strlen(text) == size ? TAKE(text) : NULL;
}

char *file_folder_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? alloc_copy(path, slash + 1 - path) : alloc_string("./");
}

struct rlimit file_allow_many(void)
{
	struct rlimit limit = {0};

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
	return limit;
}
