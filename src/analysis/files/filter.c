#include "analysis/files/filter.h"

#include <fnmatch.h>
#include <string.h>

static bool matches_any(const struct words *patterns, const char *text)
{
	words_each (pattern, patterns)
		if (!strcmp(pattern, text) || !fnmatch(pattern, text, 0))
			return true;
	return false;
}

/* A name such as "a[1]" also stands for itself. */
static bool leads_to(const char *pattern, const char *path)
{
	size_t length = strlen(pattern);

	if (!strncmp(pattern, path, length) && (!path[length] || path[length] == '/'))
		return true;
	return strpbrk(pattern, "*?[\\") && !fnmatch(pattern, path, FNM_LEADING_DIR);
}

/* A pattern that does not start with a slash may start at any name of the path. */
static bool holds_path(const struct words *patterns, const char *path)
{
	if (!path)
		return false;
	words_each (pattern, patterns) {
		if (*pattern == '/' && (!pattern[1] || leads_to(pattern, path)))
			return true;
		for (const char *slash = path; *pattern != '/' && slash;
		     slash = strchr(slash + 1, '/'))
			if (leads_to(pattern, slash + 1))
				return true;
	}
	return false;
}

bool file_filter_is_empty(const struct file_filter *filter)
{
	return !filter->paths.size && !filter->processes.size && !filter->mounts.size &&
	       !filter->types.size;
}

bool file_filter_takes_name(const struct file_filter *filter, const struct file_table *table,
			    int64_t name)
{
	const struct profile_mount *mount = table->mounts[name];

	if (filter->types.size && !(mount && matches_any(&filter->types, mount->type)))
		return false;
	if (filter->mounts.size) {
		AUTO_FREE char *point = mount ? file_path(table, mount->name) : NULL;

		if (!point || !matches_any(&filter->mounts, point))
			return false;
	}
	if (!filter->paths.size)
		return true;

	AUTO_FREE char *path = file_path(table, name), *host_path = file_host_path(table, name);

	return holds_path(&filter->paths, path) || holds_path(&filter->paths, host_path);
}

bool file_filter_takes_process(const struct file_filter *filter,
			       const struct profile_process *process, const char *script)
{
	if (!filter->processes.size)
		return true;

	AUTO_FREE char *pid = alloc_printf("%lld", (long long)process->pid);

	return words_find(&filter->processes, pid) ||
	       matches_any(&filter->processes, process->program) ||
	       matches_any(&filter->processes, script) ||
	       matches_any(&filter->processes,
			   basename(words_at(&process->arguments, 0) ?: script));
}

void file_filter_free(struct file_filter *filter)
{
	words_free(&filter->paths);
	words_free(&filter->processes);
	words_free(&filter->mounts);
	words_free(&filter->types);
}
