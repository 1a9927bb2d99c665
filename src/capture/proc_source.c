#include "capture/proc_source.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

/* /proc gives start times in clock ticks. */
#define START_TIME_STEP_NS (10 * MILLISECOND_NS)

struct seen_thread {
	pid_t tid;
	uint64_t start_ns, poll;
	ino_t executable;
	struct fault_counts faults; /* of a process, kept by its first thread */
	struct record record;
};

void proc_source_init(struct proc_source *source, struct record_sink sink)
{
	*source = (struct proc_source){sink, clock_now_ns(),
				       .threads = MAP_OF(struct seen_thread, tid)};
}

void proc_source_free(struct proc_source *source)
{
	map_clear(&source->threads);
}

bool proc_source_sees_queueing(void)
{
	return !access("/proc/self/schedstat", R_OK);
}

static void report(struct proc_source *source, struct seen_thread *thread, enum record_type type)
{
	thread->record.type = type;
	source->sink.take(&thread->record, source->sink.context);
}

static __u64 field(const char *text, const char *key)
{
	uint64_t value = 0;

	file_field(text, key, &value);
	return value;
}

static bool ignores_children(const char *status)
{
	const char *line = status ? strstr(status, "\nSigIgn:") : NULL;

	return line && strtoull(strchr(line, ':') + 1, NULL, 16) >> (SIGCHLD - 1) & 1;
}

static void read_totals(struct proc_source *source, struct record *record,
			const struct task_stat *stat, int64_t began_ns)
{
	pid_t pid = record->who.pid, tid = record->who.tid;
	AUTO_FREE char *status = file_text("/proc/%d/task/%d/status", pid, tid);
	AUTO_FREE char *schedule = file_text("/proc/%d/task/%d/schedstat", pid, tid);
	AUTO_FREE char *io = file_text("/proc/%d/task/%d/io", pid, tid);
	struct thread_totals *totals = &record->totals;
	uint64_t page_kib = sysconf(_SC_PAGESIZE) / 1024;
	char *rest = NULL;
	cpu_set_t allowed[16];

	source->ignores_children |= ignores_children(status);
	record->time_ns = clock_now_ns();
	memcpy(record->name, stat->name, sizeof(record->name));
	if (!sched_getaffinity(tid, sizeof(allowed), allowed))
		record->allowed_cpus = CPU_COUNT_S(sizeof(allowed), allowed);
	record->memory = (struct resident_memory){
		.anonymous = (field(status, "RssAnon") + field(status, "VmSwap")) / page_kib,
		.shared = field(status, "RssShmem") / page_kib,
		.file = field(status, "RssFile") / page_kib,
		.peak = field(status, "VmHWM") / page_kib,
		.huge = field(status, "HugetlbPages") / page_kib,
		.page_table_bytes = field(status, "VmPTE") * 1024,
	};
	totals->running_ns =
		schedule ? strtoull(schedule, &rest, 10) : stat->user_ns + stat->system_ns;
	totals->runnable_ns = schedule ? strtoull(rest, NULL, 10) : 0;
	totals->blocked_ns[WAIT_STACKS + CALL_OTHER] = MAX(
		(int64_t)(record->time_ns - began_ns - totals->running_ns - totals->runnable_ns),
		0);
	totals->counters[COUNTER_CPU_NS] = totals->running_ns;
	totals->counters[COUNTER_USER_TICK_NS] = stat->user_ns;
	totals->counters[COUNTER_SYSTEM_TICK_NS] = stat->system_ns;
	totals->counters[COUNTER_MINOR_FAULTS] = stat->minor_faults;
	totals->counters[COUNTER_MAJOR_FAULTS] = stat->major_faults;
	totals->counters[COUNTER_VOLUNTARY_SWITCHES] = field(status, "voluntary_ctxt_switches");
	totals->counters[COUNTER_INVOLUNTARY_SWITCHES] =
		field(status, "nonvoluntary_ctxt_switches");
	totals->counters[COUNTER_STORAGE_READ_BYTES] = field(io, "read_bytes");
	totals->counters[COUNTER_STORAGE_WRITE_BYTES] = field(io, "write_bytes");
}

static void report_exit(struct proc_source *source, struct seen_thread *thread)
{
	unseen_faults_note_end(&source->faults, &thread->faults);
	report(source, thread, RECORD_EXIT);
	map_remove(&source->threads, thread);
}

static struct seen_thread *add_thread(struct proc_source *source, pid_t pid, pid_t tid,
				      const struct task_stat *stat, int64_t began_ns)
{
	const struct seen_thread *leader = map_find(&source->threads, &pid);
	const struct seen_thread *parent = map_find(&source->threads, &stat->parent);
	struct seen_thread *thread = map_obtain(&source->threads, &tid);
	struct record *record = &thread->record;

	thread->start_ns = stat->start_ns;
	record->size = sizeof(*record);
	record->who = (struct task_identity){
		.thread = ++source->last_key,
		.process = leader ? leader->record.who.process : ++source->last_key,
		.parent = parent ? parent->record.who.process : 0,
		.pid = pid,
		.tid = tid,
	};
	read_totals(source, record, stat, began_ns);
	if (began_ns + START_TIME_STEP_NS >= source->start_ns) {
		record->time_ns = began_ns;
		record->totals = (struct thread_totals){0};
		record->memory.peak = 0;
	} else if (tid == pid) {
		unseen_faults_poll(&source->faults, pid, &thread->faults, true);
	}
	report(source, thread, RECORD_ADOPT);
	return thread;
}

static ino_t executable_of(pid_t pid)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/exe", pid);
	struct stat executable;

	return stat(path, &executable) ? 0 : executable.st_ino;
}

/*
 * An exec is noticed by the change of executable. A program that ran between two polls is missed.
 */
static void notice_exec(struct proc_source *source, struct seen_thread *leader, ino_t executable)
{
	struct task_identity *who = &leader->record.who;

	if (leader->executable && leader->executable != executable) {
		who->parent = who->process;
		who->process = ++source->last_key;
		leader->record.memory = (struct resident_memory){0};
		report(source, leader, RECORD_EXEC);
	}
	leader->executable = executable;
}

static void poll_thread(struct proc_source *source, pid_t pid, pid_t tid)
{
	struct seen_thread *thread = map_find(&source->threads, &tid);
	struct task_stat stat;

	if (thread && thread->poll == source->poll)
		return;

	/*
	 * Read this first. If the stat file then shows a loaded program, its arguments are there
	 * too.
	 */
	ino_t executable = tid == pid ? executable_of(pid) : 0;

	if (!process_stat(pid, tid, &stat))
		return;
	if (thread && thread->start_ns != stat.start_ns)
		report_exit(source, TAKE(thread));
	if (!thread && !stat.has_program)
		return;

	int64_t began_ns = stat.start_ns - (clock_read_ns(CLOCK_BOOTTIME) - clock_now_ns());

	thread = thread ?: add_thread(source, pid, tid, &stat, began_ns);
	if (executable && stat.has_program)
		notice_exec(source, thread, executable);
	read_totals(source, &thread->record, &stat, began_ns);
	if (tid == pid)
		unseen_faults_poll(&source->faults, pid, &thread->faults, false);
	report(source, thread, RECORD_PROGRESS);
	if (stat.state != 'Z')
		thread->poll = source->poll;
}

static void poll_process(struct proc_source *source, pid_t pid)
{
	pid_list tids = {0};

	process_list_threads(pid, &tids);
	array_each (tid, &tids)
		poll_thread(source, pid, *tid);
	array_free(&tids);
}

/* Polls a known process that has left the caller's list by reparenting, and its descendants. */
static void poll_reparented(struct proc_source *source, pid_t pid)
{
	const struct seen_thread *thread = map_find(&source->threads, &pid);
	struct task_stat stat;
	pid_list family = {0};

	if (!thread || thread->poll == source->poll || pid != (pid_t)thread->record.who.pid ||
	    !process_stat(pid, pid, &stat) || stat.start_ns != thread->start_ns)
		return;
	array_push(&family, {pid});
	process_list_descendants(pid, &family);
	array_each (member, &family)
		poll_process(source, *member);
	array_free(&family);
}

void proc_source_poll(struct proc_source *source, const pid_list *pids)
{
	pid_list known = {0};

	source->poll++;
	array_each (pid, pids)
		poll_process(source, *pid);
	map_for_each (struct seen_thread, thread, &source->threads)
		array_push(&known, {thread->tid});
	array_each (tid, &known)
		poll_reparented(source, *tid);
	array_each (tid, &known) {
		struct seen_thread *thread = map_find(&source->threads, tid);

		if (thread && thread->poll != source->poll)
			report_exit(source, thread);
	}
	array_free(&known);
	unseen_faults_end_poll(&source->faults);
}

void proc_source_save(const struct proc_source *source, struct profile_writer *writer)
{
	profile_put_number(writer, "page_bytes", sysconf(_SC_PAGESIZE));
	profile_put_number(writer, "accounted_faults", source->faults.accounted);
	profile_put_number(writer, "unseen_bytes", source->faults.max_bytes);
	if (source->ignores_children)
		profile_put_absence(writer, "children",
				    "a process ignores SIGCHLD, so the kernel discards the "
				    "resource usage of its children");
}
