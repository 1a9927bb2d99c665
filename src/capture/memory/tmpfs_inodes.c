#include "capture/memory/tmpfs_inodes.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "host/mounts.h"

/* An inode, its dentry, and its place in the directory's index. */
#define INODE_BYTES 940
#define NOTABLE_CALLS 1024
#define MAX_MOUNTS 256
#define SEARCH_INTERVAL_NS (100 * MILLISECOND_NS)
#define FAILURE_BACKOFF 10
#define MAX_SEARCHED 8
#define MINOR_BITS 20

/*
 * Fails if the path no longer leads to the mount. The count is -1 on a tmpfs without an inode
 * limit.
 */
static bool read_inodes(const struct tmpfs_mount *mount, int64_t *inodes)
{
	struct statfs usage;
	struct stat status;

	if (!mount->path || stat(mount->path, &status) ||
	    (major(status.st_dev) << MINOR_BITS | minor(status.st_dev)) != mount->device ||
	    statfs(mount->path, &usage))
		return false;
	*inodes = usage.f_files ? (int64_t)(usage.f_files - usage.f_ffree) : -1;
	return true;
}

static struct tmpfs_mount *obtain_mount(struct tmpfs_inodes *tmpfs, uint32_t device)
{
	array_each (mount, &tmpfs->mounts)
		if (mount->device == device)
			return mount;
	return tmpfs->mounts.count < MAX_MOUNTS ? array_push(&tmpfs->mounts, {.device = device})
						: NULL;
}

void tmpfs_inodes_init(struct tmpfs_inodes *tmpfs)
{
	struct mount_table table = mount_table_parse(file_text("/proc/self/mountinfo"));

	*tmpfs = (struct tmpfs_inodes){0};
	array_each (entry, &table.entries) {
		struct tmpfs_mount *mount = strcmp(entry->type, "tmpfs") == 0
						    ? obtain_mount(tmpfs, entry->device)
						    : NULL;

		if (!mount || mount->path)
			continue;
		mount->path = alloc_string(entry->point);
		if (!read_inodes(mount, &mount->inodes_before))
			free(TAKE(mount->path));
	}
	mount_table_free(&table);
}

void tmpfs_inodes_free(struct tmpfs_inodes *tmpfs)
{
	array_each (mount, &tmpfs->mounts)
		free(mount->path);
	array_free(&tmpfs->mounts);
}

void tmpfs_inodes_note(struct tmpfs_inodes *tmpfs, const struct path_record *record)
{
	const struct path_location *place = &record->places[0];
	bool may_create = record->open_file || record->operation == OPERATION_MKDIR ||
			  record->operation == OPERATION_OTHER;

	if (!may_create || record->error || !record->place_count ||
	    strcmp(record->text + place->starts[SEGMENT_TYPE], "tmpfs") != 0)
		return;

	struct tmpfs_mount *mount = obtain_mount(tmpfs, place->device);

	if (!mount)
		return;
	mount->calls++;
	mount->user = record->base.who.pid;
}

static bool find_through(struct tmpfs_mount *mount, pid_t pid)
{
	struct mount_table table = mount_table_parse(file_text("/proc/%d/mountinfo", pid));
	bool is_found = false;

	array_each (entry, &table.entries) {
		if (entry->device != mount->device || is_found)
			continue;
		free(mount->path);
		mount->path = alloc_printf("/proc/%d/root%s", pid, entry->point);
		is_found = true;
	}
	mount_table_free(&table);
	return is_found;
}

/* Finds a tmpfs that the job or its container has mounted. Its last user may have exited. */
static bool search(struct tmpfs_mount *mount, const struct footprint *footprint)
{
	if (!mount->user || clock_now_ns() < mount->next_search_ns)
		return false;

	item_list processes = map_list(&footprint->processes);
	bool is_found = find_through(mount, mount->user);

	for (size_t i = 0; i < MIN(processes.count, MAX_SEARCHED) && !is_found; i++)
		is_found =
			find_through(mount, ((struct footprint_process *)processes.items[i])->pid);
	array_free(&processes);
	mount->user = is_found ? mount->user : 0;
	mount->next_search_ns =
		clock_now_ns() + SEARCH_INTERVAL_NS * (is_found ? 1 : FAILURE_BACKOFF);
	return is_found;
}

/* One that cannot be reached just now keeps its last count. */
static void update(struct tmpfs_mount *mount, bool sees_calls, const struct footprint *footprint)
{
	int64_t inodes;

	if ((sees_calls && mount->calls < NOTABLE_CALLS) ||
	    !(read_inodes(mount, &inodes) ||
	      (search(mount, footprint) && read_inodes(mount, &inodes))))
		return;

	int64_t gained = MAX(inodes - mount->inodes_before, 0), own = MIN(gained, mount->calls);

	mount->inodes = inodes < 0 ? (struct byte_range){0, mount->calls}
				   : (struct byte_range){own, sees_calls ? own : gained};
}

struct byte_range tmpfs_inodes_bytes(struct tmpfs_inodes *tmpfs, const struct footprint *footprint)
{
	struct byte_range bytes = {0};

	array_each (mount, &tmpfs->mounts) {
		update(mount, tmpfs->sees_calls, footprint);
		bytes.least += mount->inodes.least * INODE_BYTES;
		bytes.most += mount->inodes.most * INODE_BYTES;
	}
	return bytes;
}
