#include "capture/symbols/helper.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "base/privileges.h"
#include "capture/memory_limit.h"
#include "capture/symbols/perf_map.h"
#include "capture/symbols/protocol.h"
#include "capture/symbols/resolver.h"

#define MAX_REQUEST_BYTES (sizeof(struct naming_request) + MAX_BATCH_OFFSETS * sizeof(uint64_t))
#define MAX_REPLY_BYTES (128 << 20)

struct helper_task {
	struct naming_request *request;
	size_t count;
	int descriptors[BINARY_PART_COUNT];
};

struct naming_helper {
	struct helper_limits limits;
	FILE *replies;
	struct helper_task tasks[MAX_BATCH_TASKS];
	uint32_t task_count, current;
};

static bool receive_task(struct helper_task *task)
{
	AUTO_FREE struct naming_request *request = alloc_resize(NULL, MAX_REQUEST_BYTES, 1);
	struct passed passed;
	ssize_t size = message_receive(STDIN_FILENO, request, MAX_REQUEST_BYTES, &passed);
	size_t used = 0;

	if (size < (ssize_t)sizeof(*request) || size > (ssize_t)MAX_REQUEST_BYTES)
		return false;
	for (int part = 0; part < BINARY_PART_COUNT; part++)
		task->descriptors[part] = request->has_part[part] && used < passed.count
						  ? passed.descriptors[used++]
						  : -1;
	task->count = (size - sizeof(*request)) / sizeof(*request->offsets);
	task->request = alloc_copy(request, size);
	return true;
}

static bool receive_batch(struct naming_helper *helper)
{
	struct passed passed;

	if (message_receive(STDIN_FILENO, &helper->limits, sizeof(helper->limits), &passed) !=
		    sizeof(helper->limits) ||
	    passed.count != 1)
		return false;
	helper->replies = alloc_checked(fdopen(passed.descriptors[0], "w"));
	while (helper->task_count < MAX_BATCH_TASKS &&
	       receive_task(&helper->tasks[helper->task_count]))
		helper->task_count++;
	return true;
}

static void lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, value);
	setrlimit(resource, &limit);
}

/* From here on it can open no file and no socket. Returns false if the recorder has gone. */
static bool confine(const struct helper_limits *limits)
{
	AUTO_FREE char *status = file_text("/proc/self/status");
	uint64_t data_kibibytes;
	sigset_t timer;

	prctl(PR_SET_NAME, "whorl-symbols");
	memory_limit_raise_oom_score();
	if (getpriority(PRIO_PROCESS, 0) < 0)
		setpriority(PRIO_PROCESS, 0, 0);
	/* Root cannot become nobody in a user namespace that has only one user. */
	if (!privileges_drop_all())
		prctl(PR_SET_DUMPABLE, 0);
	if (file_field(status, "VmData", &data_kibibytes))
		lower_limit(RLIMIT_DATA, (data_kibibytes << 10) + limits->memory_bytes);
	lower_limit(RLIMIT_FSIZE, MAX_REPLY_BYTES);
	lower_limit(RLIMIT_NPROC, 0);
	signal(SIGPROF, SIG_DFL);
	sigemptyset(&timer);
	sigaddset(&timer, SIGPROF);
	sigprocmask(SIG_UNBLOCK, &timer, NULL);
	/* A change of user clears this, so it comes after. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	bool is_orphan = descriptor_await(STDIN_FILENO, 0);

	lower_limit(RLIMIT_NOFILE, 0);
	return !is_orphan;
}

static void send_answer(void *context, uint32_t index, const struct source_line *lines,
			size_t count, bool has_symbol)
{
	const struct naming_helper *helper = context;
	size_t first = count - MIN(count, MAX_INLINED_CALLS);
	struct naming_reply reply = {helper->current, 0, index, count - first, has_symbol};

	fwrite(&reply, sizeof(reply), 1, helper->replies);
	for (size_t i = first; i < count; i++) {
		const char *texts[] = {lines[i].function, lines[i].declared_file ?: "",
				       lines[i].file ?: ""};
		struct replied_line line = {lines[i].declared_line, lines[i].line, {0}};

		for (size_t text = 0; text < COUNT_OF(texts); text++)
			line.lengths[text] = strnlen(texts[text], MAX_CODE_NAME_BYTES);
		fwrite(&line, sizeof(line), 1, helper->replies);
		for (size_t text = 0; text < COUNT_OF(texts); text++)
			fwrite(texts[text], 1, line.lengths[text], helper->replies);
	}
}

/* The next step gets its own share of CPU time, after which the timer's signal kills the helper. */
static void report(const struct naming_helper *helper, enum naming_progress progress)
{
	struct naming_reply reply = {.task = helper->current, .progress = progress};

	if (!fwrite(&reply, sizeof(reply), 1, helper->replies) || fflush(helper->replies) ||
	    ferror(helper->replies))
		_exit(EXIT_FAILURE);
	setitimer(ITIMER_PROF,
		  &(struct itimerval){.it_value = clock_timeval(seconds(helper->limits.cpu_ns))},
		  NULL);
}

static void name_binary(struct naming_helper *helper, const struct helper_task *task)
{
	const struct naming_request *request = task->request;
	struct name_sink sink = {send_answer, helper};
	CLEANUP(resolver_free) struct resolver resolver;

	if (!(request->kind == NAMING_VDSO ? resolver_open_vdso(&resolver)
					   : resolver_open(&resolver, task->descriptors)))
		return;
	resolver_find_functions(&resolver, request->object, request->offsets, task->count, sink);
	report(helper, NAMING_HAS_FUNCTIONS);
	if (!request->wants_lines ||
	    resolver_find_lines(&resolver, helper->limits.memory_bytes, sink))
		report(helper, NAMING_DONE);
}

static void run_task(struct naming_helper *helper, const struct helper_task *task)
{
	report(helper, NAMING_BEGUN);
	if (task->request->kind == NAMING_PERF_MAP) {
		perf_map_search(task->descriptors[0], task->request->offsets, task->count,
				(struct name_sink){send_answer, helper});
		report(helper, NAMING_DONE);
	} else {
		name_binary(helper, task);
	}
	for (int part = 0; part < BINARY_PART_COUNT; part++)
		close_descriptor(&task->descriptors[part]);
	free(task->request);
}

int helper_run(void)
{
	static struct naming_helper helper;

	syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
	if (!receive_batch(&helper) || !confine(&helper.limits))
		return EXIT_FAILURE;
	for (; helper.current < helper.task_count; helper.current++)
		run_task(&helper, &helper.tasks[helper.current]);
	return EXIT_SUCCESS;
}
