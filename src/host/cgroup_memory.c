#include "host/cgroup_memory.h"

#include <dirent.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

/* Version 1 shows no limit as the largest number of whole pages. */
#define MAX_LIMIT (1LL << 60)
/* With so much free there is no need for memory.stat, which makes the kernel add up its CPUs. */
#define PLENTY_BYTES (1LL << 30)

static int64_t number_in(const char *directory, const char *file, int64_t otherwise)
{
	uint64_t value;

	return file_number(&value, "%s/%s", directory, file) && value < MAX_LIMIT ? (int64_t)value
										  : otherwise;
}

static int64_t sum_of(const char *directory, const char *const fields[])
{
	AUTO_FREE char *stat = file_text("%s/memory.stat", directory);
	int64_t sum = 0;

	for (uint64_t value; *fields; fields++)
		sum += file_field(stat, *fields, &value) ? MIN(value, MAX_LIMIT) : 0;
	return sum;
}

static bool node_has_swap(const char *root)
{
	AUTO_FREE char *memory = file_text("%s/proc/meminfo", root);
	uint64_t kibibytes;

	return file_field(memory, "SwapFree", &kibibytes) && kibibytes;
}

static void tighten(struct memory_headroom *headroom, const char *directory, int64_t left,
		    int64_t limit)
{
	if (left >= headroom->free_bytes)
		return;
	headroom->free_bytes = left;
	headroom->limit_bytes = limit;
	headroom->limit_length = strlen(directory);
}

static void tighten_v1(struct memory_headroom *headroom, const char *root, const char *directory,
		       int64_t kernel_bytes)
{
	int64_t limit = number_in(directory, "memory.limit_in_bytes", NO_MEMORY_LIMIT);

	if (limit == NO_MEMORY_LIMIT)
		return;

	int64_t left = limit - number_in(directory, "memory.usage_in_bytes", 0);

	if (left < PLENTY_BYTES)
		left = limit - kernel_bytes -
		       sum_of(directory, NAME_LIST("total_inactive_anon", "total_active_anon",
						   "total_unevictable"));
	tighten(headroom, directory, left, limit);
	if (left < PLENTY_BYTES &&
	    (!node_has_swap(root) ||
	     number_in(directory, "memory.memsw.limit_in_bytes", NO_MEMORY_LIMIT) <= limit))
		headroom->until_kill_bytes = MIN(headroom->until_kill_bytes, left);
}

static void tighten_v2(struct memory_headroom *headroom, const char *root, const char *directory)
{
	int64_t limit = number_in(directory, "memory.max", NO_MEMORY_LIMIT);
	int64_t first = MIN(limit, number_in(directory, "memory.high", NO_MEMORY_LIMIT));

	if (first == NO_MEMORY_LIMIT)
		return;

	int64_t used = number_in(directory, "memory.current", 0);

	if (first - used < PLENTY_BYTES)
		used -= MIN(used, sum_of(directory, NAME_LIST("inactive_file", "active_file",
							      "slab_reclaimable")));
	tighten(headroom, directory, first - used, limit);
	if (limit - used < PLENTY_BYTES &&
	    (!node_has_swap(root) || !number_in(directory, "memory.swap.max", NO_MEMORY_LIMIT)))
		headroom->until_kill_bytes = MIN(headroom->until_kill_bytes, limit - used);
}

static bool has_file(const char *directory, const char *name)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", directory, name);

	return !access(path, F_OK);
}

struct memory_headroom cgroup_memory_headroom(const char *root, const char *directory,
					      int64_t kernel_bytes)
{
	struct memory_headroom headroom = {.free_bytes = NO_MEMORY_LIMIT,
					   .until_kill_bytes = NO_MEMORY_LIMIT};
	AUTO_FREE char *path = alloc_string(directory);
	bool is_v1 = path && has_file(path, "memory.limit_in_bytes");

	for (char *slash; path && has_file(path, "cgroup.procs") && (slash = strrchr(path, '/'));
	     *slash = '\0') {
		if (is_v1)
			tighten_v1(&headroom, root, path, kernel_bytes);
		else
			tighten_v2(&headroom, root, path);
		headroom.kills_all |= !is_v1 && number_in(path, "memory.oom.group", 0);
	}
	return headroom;
}

/* Version 1 counts a kill only in the victim's own cgroup. */
static uint64_t kills_in(const char *directory)
{
	AUTO_FREE char *events = file_text("%s/memory.events", directory);
	AUTO_FREE char *control = events ? NULL : file_text("%s/memory.oom_control", directory);
	DIR *children = control ? opendir(directory) : NULL;
	uint64_t kills = 0;

	file_field(events ?: control, "oom_kill", &kills);
	for (const struct dirent *entry; children && (entry = readdir(children));) {
		if (entry->d_type != DT_DIR || text_is_in(entry->d_name, NAME_LIST(".", "..")))
			continue;

		AUTO_FREE char *child = alloc_printf("%s/%s", directory, entry->d_name);

		kills += kills_in(child);
	}
	if (children)
		closedir(children);
	return kills;
}

uint64_t cgroup_memory_oom_kills(const char *directory, const struct memory_headroom *headroom)
{
	AUTO_FREE char *limited =
		headroom->limit_length ? alloc_copy(directory, headroom->limit_length) : NULL;

	return directory ? kills_in(limited ?: directory) : 0;
}
