#include "host/process.h"

#include <dirent.h>
#include <limits.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define WORDS_LIMIT (16 << 20)
#define DELETED " (deleted)"

static char *read_link(const char *path)
{
	char target[PATH_MAX];
	ssize_t length = readlink(path, target, sizeof(target));

	return length > 0 ? alloc_copy(target, length) : NULL;
}

pid_t process_self(void)
{
	AUTO_FREE char *number = read_link("/proc/self");

	return number ? (pid_t)strtol(number, NULL, 10) : 0;
}

pid_t process_parent(void)
{
	AUTO_FREE char *status = file_text("/proc/self/status");
	uint64_t parent;

	return file_field(status, "PPid", &parent) ? (pid_t)parent : 0;
}

uint32_t process_namespace(pid_t pid, const char *kind)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/ns/%s", pid, kind);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

/* A process has an id in each namespace from that of /proc down to its own. */
uint32_t process_visible_namespace(void)
{
	for (uint64_t pid = process_self(); pid;) {
		AUTO_FREE char *status = file_text("/proc/%d/status", (pid_t)pid);
		AUTO_FREE char *several_ids = alloc_printf("\nNSpid:\t%d\t", (pid_t)pid);

		if (!status || !strstr(status, several_ids))
			return process_namespace(pid, "pid");
		if (!file_field(status, "PPid", &pid))
			break;
	}
	return 0;
}

static struct words read_words(pid_t pid, const char *file)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/%s", pid, file);
	size_t size = 0;
	AUTO_FREE char *bytes = file_read(path, WORDS_LIMIT, &size);

	return words_copy(bytes, size);
}

struct words process_arguments(pid_t pid)
{
	return read_words(pid, "cmdline");
}

void process_trim_deleted(char *path)
{
	size_t length = strlen(path);

	if (length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED))
		path[length - strlen(DELETED)] = '\0';
}

void process_describe(pid_t pid, struct process_facts *facts)
{
	AUTO_FREE char *link = alloc_printf("/proc/%d/exe", pid);
	AUTO_FREE char *executable = read_link(link) ?: file_text("/proc/%d/comm", pid);

	if (executable)
		process_trim_deleted(executable);
	*facts = (struct process_facts){
		.pid = pid,
		.program = alloc_string(executable ? basename(executable) : ""),
		.arguments = process_arguments(pid),
		.environment = read_words(pid, "environ"),
		.mount_namespace = process_namespace(pid, "mnt"),
	};
}

void process_facts_free(struct process_facts *facts)
{
	free(facts->program);
	words_free(&facts->arguments);
	words_free(&facts->environment);
}

#define PF_FORKNOEXEC 0x40

bool process_parse_stat(const char *text, struct task_stat *stat)
{
	/* Numbered as in proc(5). The name may hold any character, brackets too. */
	enum {
		PARENT = 4,
		FLAGS = 9,
		MINOR = 10,
		CHILDREN_MINOR = 11,
		MAJOR = 12,
		USER = 14,
		SYSTEM = 15,
		START = 22,
		CODE = 26
	};
	const char *open = strchr(text, '('), *close = strrchr(text, ')');
	uint64_t fields[CODE + 1], tick_ns = SECOND_NS / sysconf(_SC_CLK_TCK);

	if (!open || !close || close < open || strlen(close) < 4)
		return false;
	text = close + 3;
	for (int field = PARENT; field <= CODE; field++) {
		char *end;

		fields[field] = strtoull(text, &end, 10);
		if (end == text)
			return false;
		text = end;
	}
	*stat = (struct task_stat){
		.state = close[2],
		.parent = fields[PARENT],
		.minor_faults = fields[MINOR],
		.major_faults = fields[MAJOR],
		.faults_of_children = fields[CHILDREN_MINOR],
		.user_ns = fields[USER] * tick_ns,
		.system_ns = fields[SYSTEM] * tick_ns,
		.start_ns = fields[START] * tick_ns,
		.has_program = fields[CODE],
		.is_forked = fields[FLAGS] & PF_FORKNOEXEC,
	};
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(close - open - 1), open + 1);
	return true;
}

bool process_stat(pid_t pid, pid_t tid, struct task_stat *stat)
{
	AUTO_FREE char *text = file_text("/proc/%d/task/%d/stat", pid, tid);

	return text && process_parse_stat(text, stat);
}

static bool kibibytes(const char *text, const char *key, uint64_t *bytes)
{
	if (!file_field(text, key, bytes))
		return false;
	*bytes *= 1024;
	return true;
}

uint64_t process_start_ns(pid_t pid)
{
	struct task_stat stat;

	return process_stat(pid, pid, &stat) && stat.state != 'Z' ? stat.start_ns : 0;
}

bool process_sharing(pid_t pid, struct process_sharing *sharing)
{
	AUTO_FREE char *text = file_text("/proc/%d/smaps_rollup", pid);
	uint64_t swapped_bytes = 0;

	kibibytes(text, "SwapPss", &swapped_bytes);
	kibibytes(text, "Private_Hugetlb", &sharing->private_huge_bytes);
	kibibytes(text, "Shared_Hugetlb", &sharing->shared_huge_bytes);
	if (!kibibytes(text, "Pss_Anon", &sharing->anonymous_bytes))
		return false;
	sharing->anonymous_bytes += swapped_bytes;
	return kibibytes(text, "Pss_Shmem", &sharing->shared_bytes);
}

bool process_shares_memory(pid_t pid, pid_t other)
{
	return other > 0 && !syscall(SYS_kcmp, pid, other, KCMP_VM, 0, 0);
}

uint64_t process_resident_bytes(pid_t pid)
{
	AUTO_FREE char *text = file_text("/proc/%d/statm", pid);
	const char *second = text ? strchr(text, ' ') : NULL;

	return second ? strtoull(second, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

static void list_numbers(const char *path, pid_list *numbers)
{
	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (struct dirent *entry; (entry = readdir(directory));) {
		pid_t number = strtol(entry->d_name, NULL, 10);

		if (number > 0)
			array_push(numbers, {number});
	}
	closedir(directory);
}

void process_list_all(pid_list *pids)
{
	list_numbers("/proc", pids);
}

void process_list_threads(pid_t pid, pid_list *tids)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/task", pid);

	list_numbers(path, tids);
}

static void list_children(pid_t pid, pid_list *pids)
{
	pid_list tids = {0};

	process_list_threads(pid, &tids);
	array_each (tid, &tids) {
		AUTO_FREE char *text = file_text("/proc/%d/task/%d/children", pid, *tid);
		char *rest = text;

		for (pid_t child; rest && (child = strtol(rest, &rest, 10)) > 0;)
			array_push(pids, {child});
	}
	array_free(&tids);
}

struct parent_and_child {
	pid_t parent, child;
};

/* For kernels built without the children files. */
static void scan_for_descendants(pid_t pid, pid_list *pids)
{
	ARRAY(struct parent_and_child) family = {0};
	pid_list all = {0};
	struct task_stat stat;

	process_list_all(&all);
	array_each (other, &all)
		if (process_stat(*other, *other, &stat))
			array_push(&family, {stat.parent, *other});
	for (size_t next = pids->count;; pid = pids->items[next++]) {
		array_each (pair, &family)
			if (pair->parent == pid)
				array_push(pids, {pair->child});
		if (next == pids->count)
			break;
	}
	array_free(&family);
	array_free(&all);
}

void process_list_descendants(pid_t pid, pid_list *pids)
{
	size_t next = pids->count;

	if (access("/proc/thread-self/children", R_OK)) {
		scan_for_descendants(pid, pids);
		return;
	}
	list_children(pid, pids);
	for (; next < pids->count; next++)
		list_children(pids->items[next], pids);
}
