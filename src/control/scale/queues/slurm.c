/* The pending jobs of a partition. A worker is one of its nodes. */
#include "control/scale/queues/queue_kind.h"
#include "host/schedulers/slurm_cluster.h"
#include "model/hosts.h"

static char *ask(const struct pool_settings *settings, text_list (*command)(const char *partition),
		 struct error *error)
{
	return pool_run(settings, command(json_text_at(settings->queue, "partition")), NULL, error);
}

/* A job on several nodes counts as a task on each. */
static void add_job(struct census *census, const struct slurm_queued_job *job, double core_cpus)
{
	if (job->is_pending && !job->waits_for_nodes)
		return;

	/* A pending job counts only the hardware threads that it will use, but gets whole cores. */
	double node_cpus = job->cpus / job->nodes;
	double cores = job->is_pending ? ceil(node_cpus / fmin(job->threads_per_core, core_cpus))
				       : ceil(node_cpus) / core_cpus;
	size_t batch = census_batch(census, job->name,
				    (struct size){cores, job->memory_bytes / job->nodes});
	CLEANUP(words_free) struct words names = {0};

	census->has_waiting_gang |= job->is_pending && job->nodes > 1;
	if (job->is_pending)
		census->forecast.batches.items[batch].waiting += job->nodes;
	else
		hosts_expand(job->hosts, &names);
	words_each (name, &names) {
		long worker = census_find_worker(census, name);
		AUTO_FREE char *task = alloc_printf("%s@%s", job->id, name);

		if (worker >= 0)
			census_add_running(census, task, batch, worker, job->elapsed_s);
	}
}

static bool count(const struct pool_settings *settings, struct census *census, struct error *error)
{
	AUTO_FREE char *sinfo = ask(settings, slurm_nodes_command, error);
	AUTO_FREE char *squeue = sinfo ? ask(settings, slurm_jobs_command, error) : NULL;
	CLEANUP(slurm_nodes_free) slurm_node_list nodes = slurm_parse_nodes(sinfo);
	CLEANUP(slurm_jobs_free) slurm_job_list jobs = slurm_parse_jobs(squeue);
	double core_cpus = NAN;

	if (sinfo && !nodes.count)
		return error_set(error, "Slurm shows no node in partition %s",
				 json_text_at(settings->queue, "partition"));
	array_each (node, &nodes) {
		core_cpus = fmin(core_cpus, node->cpus / node->cores);
		if (!node->is_up || !(node->cores > 0))
			continue;

		size_t number = census_worker(census, node->name,
					      (struct size){node->cores, node->memory_bytes});

		census->forecast.workers.items[number].is_leaving = node->is_draining;
	}
	array_each (job, &jobs)
		add_job(census, job, either(core_cpus, 1));
	return squeue;
}

static json_t *list_names(const struct pool_settings *settings, struct error *error)
{
	AUTO_FREE char *sinfo = ask(settings, slurm_nodes_command, error);
	CLEANUP(slurm_nodes_free) slurm_node_list nodes = slurm_parse_nodes(sinfo);
	AUTO_JSON json_t *taken = json_object();
	CLEANUP(words_free) struct words allowed = {0};
	json_t *names = sinfo ? json_array() : NULL;

	array_each (node, &nodes)
		if (!node->is_spare)
			json_object_set_new_nocheck(taken, node->name, json_true());
	hosts_expand(json_text_at(settings->queue, "nodes"), &allowed);
	words_each (name, &allowed)
		if (!json_object_get(taken, name))
			json_array_append_new(names, json_text(name));
	return names;
}

static bool check(const struct pool_settings *settings, struct error *error)
{
	CLEANUP(words_free) struct words names = {0};

	if (hosts_expand(json_text_at(settings->queue, "nodes"), &names))
		return true;
	document_refuse(&settings->document, json_at(settings->queue, "nodes"), error,
			"`nodes` is no list of nodes");
	return error_remedy(error, "Write it like n[01-20],big1.");
}

static void write_worker(const struct pool_settings *settings, const char *name, FILE *script)
{
	AUTO_TEXT_LIST text_list options = pool_options(settings->queue);

	slurm_write_node_script(name, &options, script);
}

const struct queue_kind slurm_queue_kind = {
	"slurm", NAME_LIST("partition", "nodes"), check, count, list_names, write_worker};
