#include "capture/selftest.h"

#include <linux/io_uring.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "bpf/page_records.h"
#include "capture/source.h"

#define SPIN_NS (30 * MILLISECOND_NS)
#define SPIN_ROUNDS 10000
#define NAP_US 10000
#define STEP_US 2000
#define PAYLOAD_BYTES 1000

/* A fresh ring is all zeroes, so its first request is the first entry. */
static void read_through_ring(void)
{
	struct io_uring_params parameters = {0};
	int ring = syscall(SYS_io_uring_setup, 1, &parameters);
	char *queue = mmap(NULL, parameters.sq_off.array + sizeof(__u32), PROT_READ | PROT_WRITE,
			   MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request = mmap(NULL, sizeof(*request), PROT_READ | PROT_WRITE,
					    MAP_SHARED, ring, IORING_OFF_SQES);

	if (queue == MAP_FAILED || request == MAP_FAILED)
		return;
	*request =
		(struct io_uring_sqe){.opcode = IORING_OP_READ, .fd = memfd_create("selftest", 0)};
	*(__u32 *)(queue + parameters.sq_off.tail) = 1;
	syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
}

/* The test job does one thing for each hook, which only that hook can report. */
__attribute__((noreturn)) static void exercise_hooks(void)
{
	int64_t until_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + SPIN_NS;
	char payload[PAYLOAD_BYTES] = {0};
	int sockets[2];

	/* The clock is read in the vDSO, which is no file, so the samples need another place to
	 * fall. */
	while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
		for (volatile int i = 0; i < SPIN_ROUNDS; i++)
			continue;
	usleep(NAP_US);
	read_through_ring();
	if (!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) &&
	    write(sockets[0], payload, sizeof(payload)) > 0 &&
	    write(memfd_create("selftest", 0), payload, sizeof(payload)) > 0)
		execl("/bin/sh", "sh", "-c", ":", NULL);
	_exit(1);
}

/* A claimed child is not recorded until it execs, so its own child exercises the hooks. */
static pid_t start_job(void)
{
	pid_t child = fork();

	if (child)
		return child;
	child = fork();
	if (!child)
		exercise_hooks();
	_exit(waitpid(child, NULL, 0) < 0);
}

static void note_evidence(const struct record *record, void *context)
{
	const struct stack_record *stack = (const void *)record;
	const __u64 *counters = record->totals.counters;
	unsigned *seen = context;

	if (record->type == RECORD_EXEC)
		*seen |= HOOK_BIT(HOOK_TASKS) | HOOK_BIT(HOOK_TASK_STORAGE) |
			 HOOK_BIT(HOOK_DIRECT_READS) | HOOK_BIT(HOOK_MAPS_QUERY);
	if (record->type == RECORD_PROGRESS)
		*seen |= HOOK_BIT(HOOK_WALK);
	if (record->type == RECORD_ADOPT)
		*seen |= HOOK_BIT(HOOK_ADOPTION);
	if (record->type == RECORD_WAIT && stack->call == CALL_SLEEP)
		*seen |= HOOK_BIT(HOOK_TASK_REGISTERS);
	if (record->type == RECORD_SAMPLE)
		*seen |= HOOK_BIT(HOOK_SAMPLES) | (*stack->object ? HOOK_BIT(HOOK_FIND_VMA) : 0);
	if (record->type == RECORD_EXIT && record->totals.running_ns > SPIN_NS / 2)
		*seen |= HOOK_BIT(HOOK_SCHEDULER);
	if (counters[COUNTER_WRITE_BYTES] == PAYLOAD_BYTES)
		*seen |= HOOK_BIT(HOOK_CALLS);
	if (counters[TRAFFIC_COUNTER(TRANSPORT_UNIX, TRAFFIC_SENT_BYTES)] == PAYLOAD_BYTES)
		*seen |= HOOK_BIT(HOOK_SOCKET_LENGTHS);
	if (counters[COUNTER_ASYNC_COUNTED])
		*seen |= HOOK_BIT(HOOK_RINGS);
	if (counters[COUNTER_FILE_FAULTS])
		*seen |= HOOK_BIT(HOOK_FAULTS);
}

static void note_file_evidence(const struct file_record *record, void *context)
{
	const struct usage_record *open_file = (const void *)record;
	const struct path_record *path = (const void *)record;
	unsigned *seen = context;

	if (record->type == RECORD_PAGES && ((const struct pages_record *)record)->changes.turnover)
		*seen |= HOOK_BIT(HOOK_PAGES);
	if (record->type == RECORD_PATH && !path->places[0].is_cut)
		*seen |= HOOK_BIT(HOOK_LOOP);
	if (record->type == RECORD_USAGE && record->size > USAGE_RECORD_BYTES(0) &&
	    open_file->calls[0].duration_ns)
		*seen |= HOOK_BIT(HOOK_CALL_STARTS);
}

static void adopt_sleeper(struct record_source *source)
{
	pid_list children = {0};
	pid_t sleeper = fork();

	if (!sleeper)
		_exit(sleep(1));
	if (sleeper < 0)
		return;
	process_list_descendants(process_self(), &children);
	source_adopt(source, &children);
	kill(sleeper, SIGKILL);
	waitpid(sleeper, NULL, 0);
	array_free(&children);
}

static bool record_job(struct record_source *source, struct error *error)
{
	if (!source_claim(source, getpid(), CLAIM_NEXT_CHILD, error))
		return false;

	pid_t job = start_job();

	if (job < 0)
		return error_system(error, "cannot start a test job");
	do {
		source_update(source, 0);
		usleep(STEP_US);
	} while (!waitpid(job, NULL, WNOHANG));
	usleep(STEP_US);
	source_flush(source);
	adopt_sleeper(source);
	return true;
}

static bool try_hooks(struct selftest *selftest, enum level level, unsigned judged)
{
	struct error refusal;
	CLEANUP(source_close) struct record_source source = {0};
	unsigned seen = 0;
	struct record_sink sink = {note_evidence, note_file_evidence, NULL, &seen};
	bool ran = (source_open(&source, level, true, SIZE_MAX, sink, &refusal) ||
		    source_open(&source, level, false, SIZE_MAX, sink, &refusal)) &&
		   record_job(&source, &refusal);

	selftest->uses_daemon |= ran && source.remote;
	for (int hook = 0; hook < HOOK_COUNT; hook++) {
		struct selftest_result *result = &selftest->results[hook];

		if (!(judged & HOOK_BIT(hook)))
			continue;
		*result = (struct selftest_result){.name = hooks[hook].name,
						   .gives = hooks[hook].gives};
		result->works = ran && !source_absence(&source, hook) && seen & HOOK_BIT(hook);
		if (!ran) {
			result->problem = refusal;
		} else if (!result->works) {
			error_set(&result->problem, "%s",
				  source_absence(&source, hook)
					  ?: "it loads, but reported nothing for a test job");
			error_remedy(&result->problem, "Without it, %s. It needs %s",
				     hooks[hook].without, hooks[hook].needs);
		}
	}
	return ran;
}

void selftest_run(struct selftest *selftest)
{
	struct machine machine = {0};
	struct collector_context context = {.machine = &machine};
	unsigned light_only = HOOK_BIT(HOOK_SOCKET_LENGTHS);
	struct error ignored;

	selftest->uses_daemon = false;
	selftest->has_probes = try_hooks(selftest, LEVEL_TRACE, ~light_only);
	try_hooks(selftest, LEVEL_LIGHT, light_only);
	machine_read(&machine, "", getpid(), &ignored);
	for (int i = 0; i < COLLECTOR_COUNT; i++) {
		const struct collector *collector = collector_table[i];
		struct selftest_result *result = &selftest->results[HOOK_COUNT + i];

		*result = (struct selftest_result){.name = collector->name,
						   .gives = collector->gives};

		void *state = collector->open(&context, &result->problem);

		result->works = state;
		if (state)
			collector->close(state);
	}
	machine_free(&machine);
}
