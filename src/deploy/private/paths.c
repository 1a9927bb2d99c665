#include "deploy/private/paths.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "model/command_line.h"

/* root may write there, but keeps no results there. */
#define SYSTEM_FOLDERS                                                                             \
	NAME_LIST("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/opt", "/proc", "/sys")
/* Of a virtual environment of Python, and of conda. */
#define ENVIRONMENT_MARKS NAME_LIST("pyvenv.cfg", "conda-meta")
/* In a step these have other values than here, or lists. */
#define OTHER_VARIABLES                                                                            \
	NAME_LIST("PWD", "OLDPWD", "TMPDIR", "PATH", "LD_LIBRARY_PATH", "PYTHONPATH",              \
		  "SLURM_SUBMIT_DIR", "PBS_O_WORKDIR")

char *paths_resolve(const char *path, const char *folder)
{
	AUTO_FREE char *whole = alloc_printf("%s/%s", *path == '/' ? "" : folder, path);
	char *resolved = alloc_string("/"), *rest = whole;

	for (const char *name; (name = strsep(&rest, "/"));) {
		char *next = alloc_printf("%s/%s", resolved[1] ? resolved : "", name),
		     *real = realpath(next, NULL);

		free(resolved);
		resolved = real ?: next;
		free(real ? next : NULL);
	}
	return resolved;
}

static char *expand(const char *word)
{
	if (text_starts_with(word, "~/"))
		return alloc_printf("%s%s", getenv("HOME") ?: "", word + 1);
	if (*word != '$')
		return alloc_string(word);

	bool is_braced = word[1] == '{';
	const char *start = word + 1 + is_braced, *end = start + command_line_name_length(start);
	AUTO_FREE char *name = alloc_copy(start, end - start);
	const char *value = text_is_in(name, OTHER_VARIABLES) ? NULL : getenv(name);

	return value && *value == '/' ? alloc_printf("%s%s", value, end + (*end == '}')) : NULL;
}

char *paths_in_word(const char *word)
{
	AUTO_FREE char *path = expand(word);

	return path && ((*path == '/' && path[1] != '/') || text_starts_with(path, "../") ||
			text_starts_with(path, "./../"))
		       ? TAKE(path)
		       : NULL;
}

/* Data that came from Windows has the mode of a program too. */
static bool is_program(const char *path)
{
	AUTO_FCLOSE FILE *file = access(path, X_OK) ? NULL : fopen(path, "re");
	char start[SELFMAG + 1] = "";

	return file && fread(start, SELFMAG, 1, file) &&
	       (!strcmp(start, ELFMAG) || text_starts_with(start, "#!"));
}

bool paths_is_installed(const char *path)
{
	AUTO_FREE char *folder = alloc_string(path);

	for (const char *const *system = SYSTEM_FOLDERS; *system; system++)
		if (text_path_is_within(path, *system))
			return true;
	for (char *end = strchr(folder, '\0'); end && end > folder; end = strrchr(folder, '/')) {
		*end = '\0';
		for (const char *const *mark = ENVIRONMENT_MARKS; *mark; mark++) {
			AUTO_FREE char *file = alloc_printf("%s/%s", folder, *mark);

			if (!access(file, F_OK))
				return true;
		}
	}
	return false;
}

bool paths_is_users(const char *path)
{
	AUTO_FREE char *nearest = alloc_string(path);
	struct stat status = {0};

	if (paths_is_installed(path))
		return false;
	while (*nearest && stat(nearest, &status))
		*strrchr(nearest, '/') = '\0';
	if (strlen(nearest) <= 1 || access(nearest, W_OK))
		return false;
	return S_ISDIR(status.st_mode) ? !(status.st_mode & S_ISVTX) && strcmp(nearest, "/dev") != 0
				       : S_ISREG(status.st_mode) && !is_program(nearest);
}
