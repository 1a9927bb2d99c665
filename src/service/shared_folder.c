#include "service/shared_folder.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

size_t shared_folder_length(const char *pattern)
{
	size_t length = 0, end = 0;

	for (; pattern[end]; end++) {
		if (pattern[end] == '%' && (pattern[end + 1] == 'u' || pattern[end + 1] == 'j'))
			return length;
		if (pattern[end] != '/' && (pattern[end + 1] == '/' || !pattern[end + 1]))
			length = end + 1;
	}
	return length;
}

bool shared_folder_make(const char *pattern)
{
	size_t length = shared_folder_length(pattern);
	char path[PATH_MAX];
	struct stat status;
	bool is_made = length < sizeof(path);
	/* With the mode given at once, nobody finds the folder closed to them. */
	mode_t mask = umask(0);

	errno = ENAMETOOLONG;
	for (size_t end = 1; is_made && end <= length; end++) {
		if (end < length && pattern[end] != '/')
			continue;
		snprintf(path, sizeof(path), "%.*s", (int)end, pattern);
		is_made = !stat(path, &status) || !mkdir(path, end == length ? 01777 : 0755) ||
			  errno == EEXIST;
	}
	umask(mask);
	return is_made;
}
