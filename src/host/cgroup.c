#include "host/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/mounts.h"

#define CONTAINER_ID_DIGITS 64
#define SHORT_ID_DIGITS 12

struct mount {
	char *top;	   /* the cgroup that is mounted, named as /proc/PID/cgroup would */
	char *directory;   /* where */
	char *controllers; /* among other options; NULL for v2 */
};

typedef ARRAY(struct mount) mount_list;
typedef ARRAY(char *) directory_list;

static void mount_free(struct mount *mount)
{
	free(mount->top);
	free(mount->directory);
	free(mount->controllers);
}

static void mounts_free(mount_list *mounts)
{
	array_each (mount, mounts)
		mount_free(mount);
	array_free(mounts);
}

static void directories_free(directory_list *directories)
{
	array_each (directory, directories)
		free(*directory);
	array_free(directories);
}

static void add_mount(mount_list *mounts, const char *root, const struct mount_entry *entry)
{
	if (strcmp(entry->type, "cgroup") != 0 && strcmp(entry->type, "cgroup2") != 0)
		return;
	struct mount mount = {
		.top = alloc_string(entry->root),
		.directory = alloc_printf("%s%s", root, entry->point),
		.controllers =
			strcmp(entry->type, "cgroup") == 0 ? alloc_string(entry->options) : NULL,
	};

	/* A later mount in the same place hides the earlier one. */
	array_each (earlier, mounts) {
		if (strcmp(earlier->directory, mount.directory) == 0) {
			mount_free(earlier);
			*earlier = mount;
			return;
		}
	}
	array_push(mounts, mount);
}

static bool read_mounts(const char *root, mount_list *mounts, struct error *error)
{
	CLEANUP(mount_table_free)
	struct mount_table table = mount_table_parse(file_text("%s/proc/self/mountinfo", root));

	if (!table.text)
		return error_system(error, "cannot read the mount table");
	array_each (entry, &table.entries)
		add_mount(mounts, root, entry);
	return mounts->count || error_set(error, "no cgroup file system is mounted");
}

static bool has_item(const char *list, const char *separator, const char *item)
{
	AUTO_FREE char *copy = alloc_string(list);

	for (char *rest = copy; rest;)
		if (strcmp(strsep(&rest, separator), item) == 0)
			return true;
	return false;
}

static bool is_cgroup(const char *directory)
{
	AUTO_FREE char *path = alloc_printf("%s/cgroup.procs", directory);

	return access(path, F_OK) == 0;
}

static char *cgroup_at(const char *prefix, const char *path)
{
	AUTO_FREE char *directory = alloc_printf("%s%s", prefix, path);

	for (size_t end = strlen(directory); end > 1 && directory[end - 1] == '/'; end--)
		directory[end - 1] = '\0';
	return is_cgroup(directory) ? TAKE(directory) : NULL;
}

/* Both paths are relative to our cgroup namespace, and lead out of it with "..". */
static char *locate(const struct mount *mount, const char *path)
{
	size_t length = strcmp(mount->top, "/") == 0 ? 0 : strlen(mount->top);

	if (!text_path_is_within(path, mount->top) || has_item(path + length, "/", ".."))
		return NULL;
	return cgroup_at(mount->directory, path + length);
}

char *cgroup_paths(const char *root, pid_t pid, struct error *error)
{
	char *text = file_text("%s/proc/%d/cgroup", root, pid);

	if (!text)
		error_system(error, "cannot read the cgroups of process %d", pid);
	return text;
}

/* A controller that no v1 hierarchy has claimed belongs to v2, whose line names none. */
static const char *controlled_path(char *lines, const char *controller, bool *v1)
{
	const char *unified = NULL;

	while (lines) {
		char *line = strsep(&lines, "\n");

		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");

		if (!line)
			continue;
		*v1 = has_item(controllers, ",", controller);
		if (*v1)
			return line;
		if (!*controllers)
			unified = line;
	}
	return unified;
}

/* A part of a hierarchy may be mounted as well as the whole. */
static char *locate_among(const mount_list *mounts, const char *path, const char *controller,
			  bool v1)
{
	array_each (mount, mounts) {
		bool has_controller =
			v1 ? has_item(mount->controllers, ",", controller) : !mount->controllers;
		char *directory = has_controller ? locate(mount, path) : NULL;

		if (directory)
			return directory;
	}
	return NULL;
}

static char *controlled_directory(const char *root, pid_t pid, const char *controller,
				  struct error *error)
{
	AUTO_FREE char *lines = cgroup_paths(root, pid, error);
	CLEANUP(mounts_free) mount_list mounts = {0};
	bool v1 = false;

	if (!lines || !read_mounts(root, &mounts, error))
		return NULL;
	const char *path = controlled_path(lines, controller, &v1);

	if (!path) {
		error_set(error, "no cgroup hierarchy has the %s controller", controller);
		return NULL;
	}

	char *directory = locate_among(&mounts, path, controller, v1);

	if (directory)
		return directory;
	error_set(error, "cgroup %s is not visible from here", path);
	error_remedy(error, "Run whorl on the host, outside any container.");
	return NULL;
}

char *cgroup_cpu_directory(const char *root, pid_t pid, struct error *error)
{
	return controlled_directory(root, pid, "cpu", error);
}

char *cgroup_memory_directory(const char *root, pid_t pid, struct error *error)
{
	return controlled_directory(root, pid, "memory", error);
}

double cgroup_memory_limit(const char *root, pid_t pid)
{
	AUTO_FREE char *path = controlled_directory(root, pid, "memory", &(struct error){0});
	double least = NAN;
	uint64_t bytes;

	for (char *slash; path && is_cgroup(path) && (slash = strrchr(path, '/')); *slash = '\0')
		if (file_number(&bytes, "%s/memory.max", path) ||
		    file_number(&bytes, "%s/memory.limit_in_bytes", path))
			least = fmin(least, bytes);
	return least;
}

/* No limit is "max" in v2 and -1 in v1, neither of which reads as an unsigned number. */
static bool read_limit(const char *directory, double *cores)
{
	AUTO_FREE char *limit = file_text("%s/cpu.max", directory);
	uint64_t quota_us, period_us;

	if (limit) {
		if (sscanf(limit, "%" SCNu64 " %" SCNu64, &quota_us, &period_us) != 2)
			return false;
	} else if (!file_number(&quota_us, "%s/cpu.cfs_quota_us", directory) ||
		   !file_number(&period_us, "%s/cpu.cfs_period_us", directory)) {
		return false;
	}
	*cores = (double)quota_us / period_us;
	return true;
}

static bool read_throttling(struct cgroup_quota *quota)
{
	AUTO_FREE char *stat = file_text("%s/cpu.stat", quota->directory);
	uint64_t throttled;

	if (file_field(stat, "throttled_usec", &throttled))
		quota->throttled_s = throttled / 1e6;
	else if (file_field(stat, "throttled_time", &throttled))
		quota->throttled_s = throttled / 1e9;
	else
		return false;
	return file_field(stat, "nr_periods", &quota->periods) &&
	       file_field(stat, "nr_throttled", &quota->throttled_periods);
}

bool cgroup_quota_refresh(struct cgroup_quota *quota, struct error *error)
{
	struct cgroup_quota fresh = *quota;

	if (!read_limit(fresh.directory, &fresh.cores) || !read_throttling(&fresh))
		return error_set(error, "no CPU quota at %s", fresh.directory);
	*quota = fresh;
	return true;
}

void cgroup_quotas(const char *directory, cgroup_quota_list *quotas)
{
	AUTO_FREE char *path = alloc_string(directory);

	for (char *slash; is_cgroup(path) && (slash = strrchr(path, '/')); *slash = '\0') {
		struct cgroup_quota quota = {.directory = path};

		if (read_limit(path, &quota.cores) && read_throttling(&quota))
			array_push(quotas, quota)->directory = alloc_string(path);
	}
}

void cgroup_quotas_free(cgroup_quota_list *quotas)
{
	array_each (quota, quotas)
		free(quota->directory);
	array_free(quotas);
}

/* Parents come before their children. */
static void list_tree(const char *top, directory_list *tree)
{
	array_push(tree, {alloc_string(top)});
	for (size_t i = 0; i < tree->count; i++) {
		const char *parent = tree->items[i];
		DIR *stream = opendir(parent);

		if (!stream)
			continue;
		for (const struct dirent *entry; (entry = readdir(stream));)
			if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
			    strcmp(entry->d_name, "..") != 0)
				array_push(tree, {alloc_printf("%s/%s", parent, entry->d_name)});
		closedir(stream);
	}
}

static bool add_pids(const char *directory, pid_list *pids)
{
	AUTO_FREE char *text = file_text("%s/cgroup.procs", directory);

	for (char *rest = text; rest;) {
		pid_t pid = strtol(strsep(&rest, "\n"), NULL, 10);

		/* A process outside our pid namespace shows as 0. */
		if (pid > 0)
			array_push(pids, {pid});
	}
	return text != NULL;
}

static int compare_pids(const void *a, const void *b)
{
	return ORDER(*(const pid_t *)a, *(const pid_t *)b);
}

bool cgroup_pids(const char *directory, pid_list *pids, struct error *error)
{
	CLEANUP(directories_free) directory_list tree = {0};
	size_t kept = 0;

	list_tree(directory, &tree);
	for (size_t i = 0; i < tree.count; i++) {
		if (add_pids(tree.items[i], pids))
			continue;
		/* A child may be gone by now, or be threaded and have its parent list for it. */
		if (i == 0 || (errno != ENOENT && errno != ENODEV && errno != EOPNOTSUPP))
			return error_system(error, "cannot list the processes of %s",
					    tree.items[i]);
	}
	/* In v1 the threads of one process can be in several cgroups. */
	array_sort(pids, compare_pids);
	array_each (pid, pids)
		if (!kept || *pid != pids->items[kept - 1])
			pids->items[kept++] = *pid;
	pids->count = kept;
	return true;
}

/* Another hierarchy can hold an empty cgroup with the same name. */
static char *most_populated(const directory_list *candidates)
{
	const char *best = NULL;
	size_t most = 0;

	for (size_t i = 0; i < candidates->count; i++) {
		pid_list pids = {0};
		struct error ignored;

		cgroup_pids(candidates->items[i], &pids, &ignored);
		if (!best || pids.count > most) {
			best = candidates->items[i];
			most = pids.count;
		}
		array_free(&pids);
	}
	return alloc_string(best);
}

char *cgroup_resolve(const char *root, const char *name, struct error *error)
{
	CLEANUP(mounts_free) mount_list mounts = {0};
	CLEANUP(directories_free) directory_list found = {0};

	if (*name == '/') {
		char *directory = cgroup_at(root, name);

		if (directory)
			return directory;
		if (!read_mounts(root, &mounts, error))
			return NULL;
	}
	array_each (mount, &mounts) {
		char *directory = locate(mount, name);

		if (directory)
			array_push(&found, {directory});
	}
	if (!found.count) {
		error_set(error, "no cgroup is named '%s'", name);
		error_remedy(error, "Give a directory under /sys/fs/cgroup, or a path as "
				    "/proc/PID/cgroup shows it.");
	}
	return most_populated(&found);
}

static size_t hex_digits(const char *text)
{
	return strspn(text, "0123456789abcdef");
}

/* The id within the directory's name, not terminated, or NULL. */
static const char *container_id_of(const char *directory)
{
	static const char *const prefixes[] = {"", "docker-", "libpod-"};
	const char *name = basename(directory);

	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) != 0)
			continue;
		const char *id = name + strlen(prefixes[i]), *suffix = id + hex_digits(id);

		if (suffix - id == CONTAINER_ID_DIGITS &&
		    (!*suffix || strcmp(suffix, ".scope") == 0))
			return id;
	}
	return NULL;
}

static bool find_containers(const mount_list *mounts, const char *id, directory_list *found,
			    struct error *error)
{
	for (size_t i = 0; i < mounts->count; i++) {
		CLEANUP(directories_free) directory_list tree = {0};

		list_tree(mounts->items[i].directory, &tree);
		array_each (directory, &tree) {
			const char *full = container_id_of(*directory);

			if (!full || strncmp(full, id, strlen(id)) != 0)
				continue;
			if (found->count && !memmem(found->items[0], strlen(found->items[0]), full,
						    CONTAINER_ID_DIGITS)) {
				error_set(error, "several container ids begin with %s", id);
				return error_remedy(error, "Give more digits of the id.");
			}
			array_push(found, {alloc_string(*directory)});
		}
	}
	if (found->count)
		return true;
	error_set(error, "no cgroup belongs to container %s", id);
	return error_remedy(error,
			    "Check that it is running on this node. A rootless container may "
			    "have no cgroup of its own: name one of its processes instead.");
}

char *cgroup_find_container(const char *root, const char *id, struct error *error)
{
	CLEANUP(mounts_free) mount_list mounts = {0};
	CLEANUP(directories_free) directory_list found = {0};
	size_t digits = hex_digits(id);

	if (id[digits] || digits < SHORT_ID_DIGITS || digits > CONTAINER_ID_DIGITS) {
		error_set(error, "'%s' is not a container id", id);
		error_remedy(error, "Give at least its first %d hexadecimal digits.",
			     SHORT_ID_DIGITS);
		return NULL;
	}
	if (!read_mounts(root, &mounts, error) || !find_containers(&mounts, id, &found, error))
		return NULL;
	return most_populated(&found);
}

char *cgroup_cpu_path(const char *root, pid_t pid, struct error *error)
{
	AUTO_FREE char *lines = cgroup_paths(root, pid, error);
	bool v1;

	return lines ? alloc_string(controlled_path(lines, "cpu", &v1) ?: "/") : NULL;
}

char *cgroup_path_of(const char *root, const char *directory)
{
	CLEANUP(mounts_free) mount_list mounts = {0};
	AUTO_FREE char *real = realpath(directory, NULL);
	const struct mount *deepest = NULL;

	if (!real || !read_mounts(root, &mounts, &(struct error){0}))
		return NULL;
	array_each (mount, &mounts)
		if (text_path_is_within(real, mount->directory) &&
		    (!deepest || strlen(mount->directory) > strlen(deepest->directory)))
			deepest = mount;
	if (!deepest)
		return NULL;

	const char *rest = real + strlen(deepest->directory);

	return alloc_printf("%s%s", *rest && !strcmp(deepest->top, "/") ? "" : deepest->top, rest);
}

char *cgroup_directory(const char *root, const char *path, const char *controller)
{
	CLEANUP(mounts_free) mount_list mounts = {0};
	bool v1 = false;

	read_mounts(root, &mounts, &(struct error){0});
	array_each (mount, &mounts)
		v1 |= mount->controllers && has_item(mount->controllers, ",", controller);
	return locate_among(&mounts, path, controller, v1);
}

bool cgroup_cut_at_container(char *path)
{
	for (char *slash; (slash = strrchr(path, '/')); *slash = '\0')
		if (container_id_of(path))
			return true;
	return false;
}
