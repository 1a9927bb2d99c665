#include "capture/symbols/perf_map_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/symbols/kept_file.h"
#include "capture/symbols/rooted_path.h"
#include "host/process.h"

/* Files are stamped by a clock that moves in ticks. */
#define CLOCK_TICK_NS (10 * MILLISECOND_NS)

/* The line has the process's id in each PID namespace, with the innermost last. */
static pid_t inner_pid(const char *status, pid_t pid)
{
	const char *line = strstr(status, "\nNStgid:");
	const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;

	return tab ? (pid_t)strtol(tab + 1, NULL, 10) : pid;
}

static bool is_same_folder(int descriptor, const char *path)
{
	struct stat first, second;

	return !fstat(descriptor, &first) && !stat(path, &second) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

void perf_map_file_init(struct perf_map_file *map, pid_t tid)
{
	AUTO_FREE char *status = file_text("/proc/%d/status", tid);
	AUTO_FREE char *link = alloc_printf("/proc/%d/root", tid);
	AUTO_CLOSE int root = open(link, O_PATH | O_CLOEXEC);
	struct task_stat stat;
	uint64_t pid, owner;

	*map = (struct perf_map_file){0};
	if (root < 0 || !file_field(status, "Tgid", &pid) || !file_field(status, "Uid", &owner) ||
	    !process_stat(pid, pid, &stat))
		return;
	map->inner_pid = inner_pid(status, pid);
	map->owner = owner;
	map->start_ns =
		clock_read_ns(CLOCK_REALTIME) - (clock_read_ns(CLOCK_BOOTTIME) - stat.start_ns);
	map->folder = rooted_path_find(root, "/tmp");
	if (process_namespace(tid, "mnt") == process_namespace(process_self(), "mnt"))
		map->root = kept_file_path_of(root);
	else if (is_same_folder(map->folder, "/tmp"))
		map->root = alloc_string("/");
	map->holds_folder = !map->root && map->folder >= 0;
	if (!map->holds_folder)
		close_descriptor(&map->folder);
}

int perf_map_file_open(const struct perf_map_file *map)
{
	AUTO_FREE char *name = alloc_printf("perf-%d.map", map->inner_pid);
	AUTO_CLOSE int root = map->root ? open(map->root, O_PATH | O_CLOEXEC) : -1;
	AUTO_CLOSE int folder = root < 0 ? -1 : rooted_path_find(root, "/tmp");
	int file = rooted_path_open_name(map->holds_folder ? map->folder : folder, name);
	struct stat status;

	if (file >= 0 && !fstat(file, &status) && status.st_uid == map->owner &&
	    status.st_mtim.tv_sec + seconds(status.st_mtim.tv_nsec) >=
		    seconds(map->start_ns - CLOCK_TICK_NS))
		return file;
	close_descriptor(&file);
	return -1;
}

void perf_map_file_free(struct perf_map_file *map)
{
	if (map->holds_folder)
		close(map->folder);
	free(map->root);
	*map = (struct perf_map_file){0};
}
