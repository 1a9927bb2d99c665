#include "deploy/scan/paths.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "deploy/config/variables.h"

#define SOFTWARE_FOLDERS NAME_LIST("/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt")
#define STATE_FOLDERS                                                                              \
	NAME_LIST("/proc", "/sys", "/dev", "/run", "/etc", "/var/cache", "/var/spool",             \
		  "/var/lib/sss")
/* These never count as user data: root may write there, but keeps no results there. */
#define CONFIGURATION_FOLDERS NAME_LIST("/etc", "/proc", "/sys")
/* These files mark a Python virtual environment and a conda environment. */
#define ENVIRONMENT_MARKS NAME_LIST("pyvenv.cfg", "conda-meta")
/* In a step, these hold another value than here, or a list of paths. */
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

text_list paths_parents(const char *path)
{
	AUTO_FREE char *parent = alloc_string(path);
	text_list parents = {0};

	for (char *end; (end = strrchr(parent, '/'));) {
		*end = '\0';
		text_list_add(&parents, *parent ? parent : "/");
	}
	return parents;
}

static char *expand(const char *word)
{
	if (text_starts_with(word, "~/"))
		return alloc_printf("%s%s", getenv("HOME") ?: "", word + 1);
	if (*word != '$')
		return alloc_string(word);

	struct variable_reference reference = variable_reference_at(word);
	AUTO_FREE char *name = reference.name;
	const char *value = !name || text_is_in(name, OTHER_VARIABLES) ? NULL : getenv(name);

	return value && *value == '/' ? alloc_printf("%s%s", value, word + reference.length) : NULL;
}

char *paths_in_word(const char *word)
{
	AUTO_FREE char *path = expand(word);

	return path && ((*path == '/' && path[1] != '/') || text_starts_with(path, "../") ||
			text_starts_with(path, "./../"))
		       ? TAKE(path)
		       : NULL;
}

/* Checks the content as well as the mode, since data from Windows is executable too. */
static bool is_program(const char *path)
{
	AUTO_FCLOSE FILE *file = access(path, X_OK) ? NULL : fopen(path, "re");
	char start[SELFMAG + 1] = "";

	return file && fread(start, SELFMAG, 1, file) &&
	       (!strcmp(start, ELFMAG) || text_starts_with(start, "#!"));
}

static bool is_within_any(const char *path, const char *const folders[])
{
	while (*folders && !text_path_is_within(path, *folders))
		folders++;
	return *folders;
}

bool paths_is_system_software(const char *path)
{
	return is_within_any(path, SOFTWARE_FOLDERS);
}

bool paths_is_system_state(const char *path)
{
	return is_within_any(path, STATE_FOLDERS) && !text_path_is_within(path, "/dev/shm");
}

bool paths_is_installed(const char *path)
{
	AUTO_FREE char *folder = alloc_string(path);

	if (paths_is_system_software(path) || is_within_any(path, CONFIGURATION_FOLDERS))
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

bool paths_is_user_data(const char *path)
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
