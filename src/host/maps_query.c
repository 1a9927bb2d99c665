#include "host/maps_query.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/alloc.h"

/* The layout of struct procmap_query, which the build host's headers may be too old for. */
struct map_query {
	uint64_t size, flags, address;
	uint64_t start, end, permissions, page_bytes, file_offset, inode;
	uint32_t device[2], name_bytes, build_id_bytes;
	uint64_t name, build_id;
};

#define QUERY _IOWR('f', 17, struct map_query)
#define ONLY_EXECUTABLE 0x4

static bool query(const char *path, uint64_t address, struct queried_mapping *found)
{
	AUTO_CLOSE int maps = open(path, O_RDONLY | O_CLOEXEC);
	struct map_query request = {.size = sizeof(request),
				    .flags = ONLY_EXECUTABLE,
				    .address = address,
				    .name_bytes = sizeof(found->path),
				    .name = (uintptr_t)found->path};

	*found->path = '\0';
	if (maps < 0 || ioctl(maps, QUERY, &request))
		return false;
	found->start = request.start;
	found->end = request.end;
	found->file_offset = request.file_offset;
	found->inode = request.inode;
	return true;
}

bool maps_query_code(pid_t pid, uint64_t address, struct queried_mapping *found)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/maps", pid);

	return query(path, address, found);
}

bool maps_query_is_supported(void)
{
	struct queried_mapping own;

	return query("/proc/self/maps", (uintptr_t)query, &own);
}
