/* The pending jobs of a partition. A worker is one of its nodes. */
#include "base/tool.h"
#include "control/scale/queues/queue.h"
#include "host/schedulers/slurm_cluster.h"
#include "model/hosts.h"

#include "model/schema/declare.h"

#include "control/scale/queues/slurm.def"

#include "model/schema/define.h"

#include "control/scale/queues/slurm.def" /* NOLINT(readability-duplicate-include) */

static char *ask(const struct task_queue *queue, text_list (*command_for)(const char *partition),
		 struct error *error)
{
	const struct slurm_queue_keys *keys = queue->keys;
	AUTO_TEXT_LIST text_list command = command_for(keys->partition);
	AUTO_FREE char **words = text_list_vector(&command);
	AUTO_FREE char *output = NULL;

	return tool_run(&(struct tool){words, queue->config_folder, .answer = &output,
				       .timeout_s = queue->timeout_s, .in_new_session = true},
			error)
		       ? TAKE(output)
		       : NULL;
}

/* A job on several nodes counts as a task on each. */
static void add_job(struct queue_snapshot *snapshot, const struct slurm_queued_job *job,
		    double core_cpus)
{
	if (job->is_pending && !job->waits_for_nodes)
		return;

	/* A pending job counts only the hardware threads that it will use, but gets whole cores. */
	double node_cpus = job->cpus / job->nodes;
	double cores = job->is_pending ? ceil(node_cpus / fmin(job->threads_per_core, core_cpus))
				       : ceil(node_cpus) / core_cpus;
	size_t batch = snapshot_batch(snapshot, job->name,
				      (struct resources){cores, job->memory_bytes / job->nodes});
	CLEANUP(words_free) struct words names = {0};

	snapshot->has_waiting_multi_node_job |= job->is_pending && job->nodes > 1;
	if (job->is_pending)
		snapshot->forecast.batches.items[batch].waiting += job->nodes;
	else
		hosts_expand(job->hosts, &names);
	words_each (name, &names) {
		long worker = snapshot_find_worker(snapshot, name);
		AUTO_FREE char *task = alloc_printf("%s@%s", job->id, name);

		if (worker >= 0)
			snapshot_add_running(snapshot, task, batch, worker, job->elapsed_s);
	}
}

static bool poll_queue(const struct task_queue *queue, struct queue_snapshot *snapshot,
		       struct error *error)
{
	const struct slurm_queue_keys *keys = queue->keys;
	AUTO_FREE char *sinfo = ask(queue, slurm_nodes_command, error);
	AUTO_FREE char *squeue = sinfo ? ask(queue, slurm_jobs_command, error) : NULL;
	CLEANUP(slurm_nodes_free) slurm_node_list nodes = slurm_parse_nodes(sinfo);
	CLEANUP(slurm_jobs_free) slurm_job_list jobs = slurm_parse_jobs(squeue);
	double core_cpus = NAN;

	if (sinfo && !nodes.count)
		return error_set(error, "Slurm shows no node in partition %s", keys->partition);
	array_each (node, &nodes) {
		core_cpus = fmin(core_cpus, node->cpus / node->cores);
		if (!node->is_up || !(node->cores > 0))
			continue;

		size_t number = snapshot_worker(
			snapshot, node->name, (struct resources){node->cores, node->memory_bytes});

		snapshot->forecast.workers.items[number].is_leaving = node->is_draining;
	}
	array_each (job, &jobs)
		add_job(snapshot, job, either(core_cpus, 1));
	return squeue;
}

static bool list_names(const struct task_queue *queue, text_list *names, struct error *error)
{
	const struct slurm_queue_keys *keys = queue->keys;
	AUTO_FREE char *sinfo = ask(queue, slurm_nodes_command, error);
	CLEANUP(slurm_nodes_free) slurm_node_list nodes = slurm_parse_nodes(sinfo);
	AUTO_TEXT_INDEX struct text_index taken = {0};
	CLEANUP(words_free) struct words allowed = {0};

	array_each (node, &nodes)
		if (!node->is_spare)
			text_index_add(&taken, node->name);
	hosts_expand(keys->nodes, &allowed);
	words_each (name, &allowed)
		if (!text_index_has(&taken, name))
			text_list_add(names, name);
	return sinfo;
}

static const char *check(const void *section, struct error *error)
{
	const struct slurm_queue_keys *keys = section;
	CLEANUP(words_free) struct words names = {0};

	if (hosts_expand(keys->nodes, &names))
		return NULL;
	error_set(error, "`nodes` is not a list of nodes");
	error_remedy(error, "Write it like n[01-20],big1.");
	return "nodes";
}

static void write_worker(const struct task_queue *queue, const char *name, FILE *script)
{
	const struct slurm_queue_keys *keys = queue->keys;

	slurm_write_node_script(name, &keys->options, script);
}

const struct queue_kind slurm_queue_kind = {
	.variant = {"slurm", slurm_queue_keys_schema, check},
	.poll = poll_queue,
	.list_names = list_names,
	.write_worker = write_worker,
};
