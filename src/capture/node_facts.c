#include "capture/node_facts.h"

#include <errno.h>
#include <math.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/thread.h"

static void put_text(struct profile_writer *writer, const char *name, const char *text)
{
	if (text)
		profile_put_text(writer, name, text);
}

static void put_number(struct profile_writer *writer, const char *name, double value)
{
	if (!isnan(value))
		profile_put_number(writer, name, value);
}

/*
 * A process that has changed its user may be denied the file, which says nothing about the kernel.
 */
static bool accounts_for_storage(void)
{
	AUTO_FREE char *counts = file_text("/proc/self/io");

	return counts ? file_field(counts, "read_bytes", &(uint64_t){0})
		      : errno != ENOENT || access("/proc/self", F_OK);
}

static char *owner_name(const struct user *owner)
{
	const struct passwd *account = owner->is_other ? NULL : getpwuid(geteuid());

	return alloc_string(account ? account->pw_name : owner->name)
		       ?: alloc_printf("%u", geteuid());
}

static void *read_facts(void *context)
{
	struct node_facts *facts = context;

	facts->boot = file_text("/proc/sys/kernel/random/boot_id");
	facts->accounts_for_storage = accounts_for_storage();
	facts->has_machine = machine_read(&facts->machine, "", facts->pid, &facts->error);
	facts->owner_name = owner_name(facts->owner);
	return NULL;
}

/* The recorder will wait for it, whatever the job does by then. */
static void *read_facts_promptly(void *facts)
{
	thread_raise_priority();
	return read_facts(facts);
}

void node_facts_read_ahead(struct node_facts *facts, const struct user *owner)
{
	*facts = (struct node_facts){.pid = getpid(), .owner = owner};
	machine_set_up_environment();
	facts->has_thread = thread_start_aside(&facts->thread, read_facts_promptly, facts);
}

void node_facts_read(struct node_facts *facts, pid_t pid, const struct user *owner)
{
	if (facts->has_thread) {
		pthread_join(facts->thread, NULL);
		facts->has_thread = false;
	} else {
		*facts = (struct node_facts){.pid = pid, .owner = owner};
		read_facts(facts);
	}
}

void node_facts_free(struct node_facts *facts)
{
	if (facts->has_thread)
		pthread_join(facts->thread, NULL);
	machine_free(&facts->machine);
	free(facts->boot);
	free(facts->owner_name);
}

void node_facts_store(struct profile_writer *writer, const struct node_facts *facts)
{
	const struct machine *machine = &facts->machine;

	profile_put_text(writer, "user", facts->owner_name);
	if (!facts->accounts_for_storage)
		profile_put_absence(writer, "storage",
				    "the kernel lacks CONFIG_TASK_IO_ACCOUNTING");
	if (!facts->has_machine) {
		profile_put_absence(writer, "machine", facts->error.cause);
		return;
	}
	profile_put_text(writer, "node", machine->host_name);
	put_text(writer, "boot_id", facts->boot);
	profile_put_text(writer, "architecture", machine->architecture);
	profile_put_text(writer, "kernel", machine->kernel_release);
	profile_put_text(writer, "cpu_model", machine->cpu_model);
	profile_put_number(writer, "vector_bits", machine_vector_bits());
	profile_put_number(writer, "cpus", machine->logical_cpus);
	profile_put_number(writer, "cores", machine->cores);
	profile_put_number(writer, "numa_nodes", machine->numa_nodes);
	profile_put_number(writer, "memory_bytes", machine->memory_bytes);
	profile_put_number(writer, "page_bytes", getpagesize());
	profile_put_number(writer, "allocated_cpus", machine->allocated_cpus);
	profile_put_number(writer, "allocated_cores", machine->allocated_cores);
	array_each (cache, &machine->caches) {
		AUTO_FREE char *level = alloc_printf("%u", cache->level);

		profile_put_reading(writer, "cache", level, "bytes", cache->bytes);
		profile_put_reading(writer, "cache", level, "instances", cache->instances);
	}
}

void node_facts_store_batch(struct profile_writer *writer, const struct batch_job *batch)
{
	put_text(writer, "scheduler", batch->scheduler);
	put_text(writer, "job_id", batch->job_id);
	put_text(writer, "array_id", batch->array_id);
	put_number(writer, "is_scripted", batch->is_scripted ? 1 : NAN);
	put_text(writer, "job_name", batch->job_name);
	put_text(writer, "partition", batch->partition);
	put_text(writer, "scheduler_node", batch->node);
	put_text(writer, "step", batch->step);
	put_number(writer, "restarts", batch->restarts);
	put_number(writer, "job_nodes", batch->job_nodes);
	put_number(writer, "job_cpus", batch->job_cpus);
	put_number(writer, "time_limit_s", batch->time_limit_s);
	put_number(writer, "requested_cpus", batch->cpus);
	put_number(writer, "requested_bytes", batch->memory_bytes);
	put_number(writer, "requested_gpus", batch->gpus);
}

void node_facts_store_step(struct profile_writer *writer, const struct batch_job *batch, int tasks)
{
	profile_put_number(writer, "tasks", tasks);
	profile_put_number(writer, "has_script", !strcmp(batch->step ?: "", BATCH_STEP));
	put_number(writer, "local_tasks", batch->local_tasks);
	put_number(writer, "step_tasks", batch->step_tasks);
	put_number(writer, "step_nodes", batch->step_nodes);
	put_text(writer, "step_node_list", batch->step_node_list);
	put_number(writer, "time_limit_s", batch->time_limit_s);
}
