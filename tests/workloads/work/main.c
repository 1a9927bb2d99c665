/* Runs the steps that its arguments name, then prints its own account of them as JSON. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "work.h"

#define MIN_ARRAY_BYTES (4 * KIB)

static const struct step steps[] = {
	{"repeat", "N", NULL, NULL, "run all later steps N times"},

	{"compute", "SECONDS", step_compute, NULL, "integer arithmetic in registers"},
	{"scalar", "SECONDS", step_scalar, NULL, "scalar floating point"},
	{"unvectorized", "SECONDS", step_unvectorized, NULL, "a scalar loop over arrays in cache"},
	{"vector", "BITS:SECONDS", step_vector, NULL, "multiply-add on 128, 256 or 512 bits"},

	{"triad", "SIZE:SECONDS", step_triad, prepare_numbers, "STREAM triad; SIZE is all arrays"},
	{"chase", "SIZE:SECONDS", step_chase, prepare_chain, "dependent random reads"},
	{"gather", "SIZE:SECONDS", step_gather, prepare_numbers, "independent random reads"},
	{"heavy", "SIZE:SECONDS", step_heavy, prepare_numbers, "100 operations per element"},
	{"blocked", "SIZE:SECONDS", step_blocked, prepare_numbers, "many passes per 256 KiB"},

	{"resident", "SIZE", step_resident, NULL, "touch memory and keep it"},
	{"spike", "SIZE", step_spike, NULL, "touch memory and free it at once"},
	{"share", "SIZE:CHILDREN:SECONDS", step_share, NULL, "children read inherited memory"},
	{"cow", "SIZE:CHILDREN:SECONDS", step_cow, NULL, "children write inherited memory"},
	{"huge", "SIZE:CHILDREN:SECONDS", step_huge, NULL, "children write shared huge pages"},
	{"shm", "SIZE:CHILDREN:SECONDS", step_shm, NULL, "children write a shared mapping"},
	{"faults", "SECONDS", step_faults, NULL, "map, touch and unmap"},

	{"write", "PATH:SECONDS", step_write, NULL, "1 MiB writes that wait for the device"},
	{"read", "PATH:SECONDS", step_read, NULL, "direct 1 MiB reads of an existing file"},
	{"files", "DIR:SECONDS", step_files, NULL, "every kind of file call"},
	{"crowd", "DIR:N", step_crowd, NULL, "make N small files"},
	{"cached", "PATH", step_cached, NULL, "the best time of a cached 4 KiB read and write"},
	{"calls", "DIR:N:SECONDS", step_calls, NULL, "N file calls, spread over that time"},

	{"lookups", "N", step_lookups, NULL, "stat N different names that do not exist"},
	{"mappings", "N", step_mappings, NULL, "make N mappings and keep them"},
	{"generated", "N", step_generated, NULL, "run new code at a new address, N times"},
	{"parked", "N:SECONDS", step_parked, NULL, "threads that only sleep"},

	{"sockets", "KIND:SECONDS", step_sockets, NULL, "every kind of call on tcp, udp or unix"},
	{"pingpong", "KIND:SECONDS", step_pingpong, NULL, "two processes on blocking sockets"},
	{"peer", "SECONDS", step_peer, NULL, "read and write a child's memory"},

	{"threads", "N:SECONDS", step_threads, NULL, "threads that compute"},
	{"mutex", "THREADS:SECONDS", step_mutex, NULL, "contend for a mutex"},
	{"spinlock", "THREADS:SECONDS", step_spinlock, NULL, "contend for a spin lock"},

	{"pipe-pingpong", "N", step_pipe_pingpong, NULL, "round trips between two processes"},
	{"futex-pingpong", "N", step_futex_pingpong, NULL, "round trips between two threads"},
	{"partner", "N", step_partner, NULL, "the other side of those two runs on the Nth CPU"},
	{"thread-churn", "N", step_thread_churn, NULL, "start and join threads, one after another"},

	{"sleep", "SECONDS", step_sleep, NULL, "do nothing"},
	{"gaps", "PATH:SECONDS", step_gaps, NULL, "watch the clock, and log its jumps"},
	{"pin", "N", step_pin, NULL, "move to the Nth CPU, counting from 1"},
	{"syscalls", "SECONDS", step_syscalls, NULL, "system calls that do no I/O"},
	{"nullcalls", "SECONDS", step_nullcalls, NULL, "the best time of the cheapest system call"},
	{"forks", "N:SECONDS", step_forks, NULL, "children that compute, without exec"},
	{"orphan", "SECONDS", step_orphan, NULL, "a reparented grandchild that computes"},
	{"spawn", "N:MILLISECONDS", step_spawn, NULL, "short programs, one after another"},
	{0},
};

static void print_usage(void)
{
	fputs("Usage: work STEP...\n"
	      "A step without its SECONDS makes one round.\n\n",
	      stderr);
	for (const struct step *step = steps; step->name; step++)
		fprintf(stderr, "  %s:%-*s %s\n", step->name, 28 - (int)strlen(step->name),
			step->fields, step->summary);
}

static const struct step *step_find(const char *name)
{
	for (const struct step *step = steps; step->name; step++)
		if (strcmp(step->name, name) == 0)
			return step;
	errx(2, "there is no step '%s'; run without arguments for a list", name);
}

static void parse_field(struct call *call, const char *field, const char *value)
{
	if (strcmp(field, "SECONDS") == 0)
		call->seconds = parse_real(value);
	else if (strcmp(field, "MILLISECONDS") == 0)
		call->seconds = parse_real(value) / 1000;
	else if (strcmp(field, "SIZE") == 0)
		call->size = parse_size(value);
	else if (!strcmp(field, "PATH") || !strcmp(field, "DIR") || !strcmp(field, "KIND"))
		snprintf(call->text, sizeof(call->text), "%s", value);
	else
		call->count = parse_count(value);
}

static struct call parse_call(const char *given)
{
	/* Cutting up argv itself would change the command line that an observer reads. */
	char *argument = strdupa(given);
	const struct step *step = step_find(strsep(&argument, ":"));
	struct call call = {.step = step};
	char *fields = strdupa(step->fields);

	while (fields && argument) {
		const char *field = strsep(&fields, ":");

		parse_field(&call, field, strsep(&argument, ":"));
	}
	if (argument || (fields && strcmp(fields, "SECONDS") != 0))
		errx(2, "expected %s:%s", step->name, step->fields);
	if (step->prepare && call.size < MIN_ARRAY_BYTES)
		errx(2, "%s needs at least %zu bytes", step->name, MIN_ARRAY_BYTES);
	return call;
}

static void run_call(struct call *call, bool last_time)
{
	if (call->step->prepare && !call->array) {
		tally_switch("setup");
		call->array = map_anonymous(call->size, MAP_PRIVATE | MAP_POPULATE);
		call->step->prepare(call);
	}
	tally_switch(call->step->name);
	call->deadline_s = now_s() + call->seconds;
	call->step->run(call);
	if (call->array && last_time) {
		tally_switch("setup");
		CHECK(munmap(call->array, call->size));
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each `repeat` on the command line. */
static void run_calls(struct call *call, bool last_time)
{
	for (; call->step && call->step->run; call++)
		run_call(call, last_time);
	if (!call->step)
		return;
	for (size_t left = call->count; left; left--)
		run_calls(call + 1, last_time && left == 1);
}

int main(int argc, char **argv)
{
	double start_s = now_s();

	if (argc < 2) {
		print_usage();
		return 2;
	}
	struct call *calls = allocate(argc, sizeof(*calls));

	for (int i = 1; i < argc; i++)
		calls[i - 1] = parse_call(argv[i]);
	run_calls(calls, true);
	tally_switch(NULL);
	free(calls);

	printf("{\"wall_s\": %.6f, ", now_s() - start_s);
	usage_print();
	printf(", \"steps\": ");
	tally_print();
	puts("}");
	return 0;
}
