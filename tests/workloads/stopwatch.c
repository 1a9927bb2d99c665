/*
 * Runs a command, and writes down when, and what was used meanwhile by the other processes of its
 * cgroup, their BPF programs and the kernel's threads. One stopwatch goes around an observer, and
 * another around the observer's job.
 */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define TEXT_BYTES 1024
#define MAX_PROGRAMS 1024
#define MAX_KERNEL_THREADS 16384
/* It scans memory on a schedule of its own, and varies by more than the other threads use. */
#define UNRELATED_THREAD "(kdamond."

struct kernel_threads {
	long ids[MAX_KERNEL_THREADS];
	uint64_t used_ns[MAX_KERNEL_THREADS];
	size_t count;
};

struct probes {
	uint32_t ids[MAX_PROGRAMS];
	size_t count;
	uint64_t runs, run_ns;
};

/* For commands that take only the first word of union bpf_attr. */
static int bpf(int command, uint32_t argument)
{
	return syscall(SYS_bpf, command, &argument, sizeof(argument));
}

/* NULL if the file or the key is missing. */
static const char *find_text(const char *path, const char *key, char text[TEXT_BYTES])
{
	int file = open(path, O_RDONLY | O_CLOEXEC);

	if (file < 0)
		return NULL;

	ssize_t length = read(file, text, TEXT_BYTES - 1);

	close(file);
	text[length < 0 ? 0 : length] = 0;
	return strstr(text, key);
}

static uint64_t read_value(const char *path, const char *key)
{
	char text[TEXT_BYTES];
	const char *found = find_text(path, key, text);

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

/* A running total of the cgroup's CPU time, without this process and its children. */
static double others_cpu_s(const char *cgroup)
{
	struct usage own = usage_read();
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/cpu.stat", cgroup);
	return read_value(path, "usage_usec") / 1e6 - own.user_s - own.system_s;
}

static void read_kernel_threads(struct kernel_threads *threads)
{
	FILE *list = fopen("/proc/2/task/2/children", "re");
	char id[32], path[64];

	if (!list)
		err(1, "cannot list the kernel's threads");
	while (threads->count < MAX_KERNEL_THREADS && fscanf(list, "%31s", id) == 1) {
		snprintf(path, sizeof(path), "/proc/%s/schedstat", id);
		threads->ids[threads->count] = strtol(id, NULL, 10);
		threads->used_ns[threads->count++] = read_value(path, "");
	}
	fclose(list);
}

static bool is_unrelated(long thread)
{
	char path[64], text[TEXT_BYTES];

	snprintf(path, sizeof(path), "/proc/%ld/stat", thread);
	return find_text(path, UNRELATED_THREAD, text);
}

static double kernel_threads_s(const struct kernel_threads *before)
{
	static struct kernel_threads after;
	uint64_t sum_ns = 0;

	read_kernel_threads(&after);
	for (size_t i = 0; i < after.count; i++) {
		uint64_t used_ns = after.used_ns[i];

		for (size_t j = 0; j < before->count && used_ns; j++)
			used_ns -= before->ids[j] == after.ids[i] ? before->used_ns[j] : 0;
		sum_ns += used_ns && !is_unrelated(after.ids[i]) ? used_ns : 0;
	}
	return sum_ns / 1e9;
}

static void add_program(struct probes *probes, uint32_t id)
{
	for (size_t i = 0; i < probes->count; i++)
		if (probes->ids[i] == id)
			return;
	if (probes->count == MAX_PROGRAMS)
		errx(1, "over %d BPF programs", MAX_PROGRAMS);
	probes->ids[probes->count++] = id;

	int program = bpf(BPF_PROG_GET_FD_BY_ID, id);
	char path[64];

	if (program < 0)
		return;
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", program);
	probes->runs += read_value(path, "run_cnt:");
	probes->run_ns += read_value(path, "run_time_ns:");
	close(program);
}

/* Both a program's descriptor and a link's give the program's id. */
static void add_process(struct probes *probes, long pid)
{
	char pattern[64];
	glob_t found = {0};

	snprintf(pattern, sizeof(pattern), "/proc/%ld/fdinfo/*", pid);
	glob(pattern, GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		uint32_t id = read_value(found.gl_pathv[i], "prog_id:");

		if (id)
			add_program(probes, id);
	}
	globfree(&found);
}

static void add_cgroup(struct probes *probes, const char *cgroup)
{
	char text[PATH_MAX];

	snprintf(text, sizeof(text), "%s/cgroup.procs", cgroup);

	FILE *list = fopen(text, "re");

	if (!list)
		err(1, "%s", text);
	while (fgets(text, sizeof(text), list))
		add_process(probes, strtol(text, NULL, 10));
	fclose(list);
}

static void run(char **command)
{
	pid_t child = CHECK(fork());
	int status;

	if (!child) {
		execvp(command[0], command);
		err(127, "cannot run %s", command[0]);
	}
	CHECK(waitpid(child, &status, 0));
	if (status)
		errx(1, "%s ended with wait status %#x", command[0], status);
}

int main(int count, char **arguments)
{
	static struct kernel_threads threads;
	static struct probes probes;

	if (count < 4)
		errx(2, "usage: stopwatch CGROUP_FOLDER OUTPUT COMMAND...");
	/* The kernel times BPF programs for as long as this descriptor is open. */
	CHECK(bpf(BPF_ENABLE_STATS, BPF_STATS_RUN_TIME));

	const char *cgroup = arguments[1];
	int output = CHECK(open(arguments[2], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
	double entry_s = now_s(), before_s = others_cpu_s(cgroup);

	read_kernel_threads(&threads);

	double start_s = now_s();

	run(arguments + 3);

	double job_s = now_s() - start_s, kernel_s = kernel_threads_s(&threads);

	add_cgroup(&probes, cgroup);

	double after_s = others_cpu_s(cgroup);
	struct usage own = usage_read();

	dprintf(output,
		"{\"entry_s\": %.6f, \"start_s\": %.6f, \"job_s\": %.6f, \"exit_s\": %.6f, "
		"\"others_cpu_s\": %.6f, \"cgroup_cpu_s\": %.6f, \"kernel_threads_s\": %.6f, "
		"\"probe_runs\": %lu, \"probes_s\": %.6f}\n",
		entry_s, start_s, job_s, now_s(), after_s - before_s,
		after_s + own.user_s + own.system_s, kernel_s, probes.runs, probes.run_ns / 1e9);
	return 0;
}
