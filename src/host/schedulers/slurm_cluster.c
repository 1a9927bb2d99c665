#include "host/schedulers/slurm_cluster.h"

#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "base/units.h"

/* In each format, a field that may itself contain the separator comes last. */
#define PARTITION_FORMAT "--format=%P|%D|%c|%X|%Y|%m|%G|%l"
#define NODE_FORMAT "--format=%N|%T|%c|%X|%Y|%m|%E"
#define JOB_FORMAT                                                                                 \
	("--Format=JobArrayID:|,StateCompact:|,NumNodes:|,NumCPUs:|,Threads:|,MinMemory:|,"        \
	 "tres-alloc:|,TimeUsed:|,NodeList:|,Reason:|,Name:")

static char *next_field(char **line)
{
	return strsep(line, "|") ?: (char *)"";
}

static double next_number(char **line)
{
	return quantity_number(next_field(line));
}

/* Reads the sockets and the cores of each. A node may be declared with fewer CPUs than that. */
static double next_cores(char **line, double cpus)
{
	double sockets = next_number(line);

	return fmin(cpus, sockets * next_number(line));
}

/* As in gpu:a100:4(S:0-1),gpu:2,mps:100. */
static double gpus_in(char *resources)
{
	double count = 0;

	for (char *item; (item = strsep(&resources, ","));) {
		item[strcspn(item, "(")] = '\0';
		if (!strncmp(item, "gpu:", strlen("gpu:"))) {
			double listed = quantity_count(strrchr(item, ':') + 1);

			count += isnan(listed) ? 1 : listed;
		}
	}
	return count;
}

text_list slurm_partitions_command(void)
{
	return text_list_of(NAME_LIST("sinfo", "--noheader", "--exact", PARTITION_FORMAT));
}

/* A star after the name marks the default partition. */
static struct slurm_partition *find_or_add_partition(slurm_partition_list *partitions, char *name)
{
	bool is_default = strchr(name, '*');

	name[strcspn(name, "*")] = '\0';
	array_each (known, partitions)
		if (!strcmp(known->name, name))
			return known;

	struct slurm_partition added = {alloc_string(name), .cores = NAN, .memory_bytes = NAN,
					.gpus = NAN};
	struct slurm_partition *last = array_push(partitions, added);

	if (!is_default)
		return last;
	memmove(partitions->items + 1, partitions->items, (partitions->count - 1) * sizeof(added));
	partitions->items[0] = added;
	return partitions->items;
}

/* sinfo prints one line for each kind of node in a partition. */
static void parse_partition(slurm_partition_list *partitions, char *line)
{
	char *name = next_field(&line);
	double nodes = quantity_count(next_field(&line)), cpus = next_number(&line);
	double cores = next_cores(&line, cpus), mebibytes = next_number(&line);
	char *resources = next_field(&line);

	if (!line || !(nodes > 0))
		return;

	struct slurm_partition *partition = find_or_add_partition(partitions, name);
	const char *time_limit = next_field(&line);

	partition->nodes += nodes;
	partition->cores = fmin(partition->cores, cores);
	partition->gpus = fmin(partition->gpus, gpus_in(resources));
	/* A cluster that does not schedule memory gives its nodes 1 MiB. */
	if (mebibytes > 1)
		partition->memory_bytes = fmin(partition->memory_bytes, mebibytes * MIB);
	if (quantity_seconds(time_limit, 60) > 0)
		text_set(&partition->time_limit, time_limit);
}

slurm_partition_list slurm_parse_partitions(const char *output)
{
	AUTO_FREE char *copy = alloc_string(output);
	slurm_partition_list partitions = {0};

	for (char *rest = copy; rest;)
		parse_partition(&partitions, strsep(&rest, "\n"));
	return partitions;
}

void slurm_partitions_free(slurm_partition_list *partitions)
{
	array_each (partition, partitions) {
		free(partition->name);
		free(partition->time_limit);
	}
	array_free(partitions);
}

static text_list command_on_partition(const char *const words[], const char *partition)
{
	text_list command = text_list_of(words);

	text_list_printf(&command, "--partition=%s", partition);
	return command;
}

text_list slurm_nodes_command(const char *partition)
{
	return command_on_partition(NAME_LIST("sinfo", "--noheader", "--Node", NODE_FORMAT),
				    partition);
}

static bool is_spare(const char *state, const char *reason)
{
	return text_starts_with(state, "down") || text_starts_with(state, "unknown") ||
	       text_starts_with(state, "idle") || text_starts_with(state, "power") ||
	       (text_starts_with(state, "drained") && !strcmp(reason, "whorl"));
}

/* Other suffixes on a state mark a node that does not respond, or is powered down. */
static bool accepts_jobs(const char *state)
{
	return text_is_in(state, NAME_LIST("idle", "mixed", "allocated", "allocated+", "completing",
					   "planned", "mixed-"));
}

slurm_node_list slurm_parse_nodes(const char *output)
{
	AUTO_FREE char *copy = alloc_string(output);
	slurm_node_list nodes = {0};

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		if (!*line)
			continue;

		struct slurm_node *node =
			array_push(&nodes, {.name = alloc_string(next_field(&line))});
		const char *state = next_field(&line);

		node->cpus = next_number(&line);
		node->cores = next_cores(&line, node->cpus);
		node->memory_bytes = next_number(&line) * MIB;
		node->is_draining = !strcmp(state, "draining");
		node->is_up = node->is_draining || accepts_jobs(state);
		node->is_spare = is_spare(state, line ?: "");
	}
	return nodes;
}

void slurm_nodes_free(slurm_node_list *nodes)
{
	array_each (node, nodes)
		free(node->name);
	array_free(nodes);
}

text_list slurm_jobs_command(const char *partition)
{
	return command_on_partition(NAME_LIST("squeue", "--noheader", "--array", JOB_FORMAT),
				    partition);
}

static bool lacks_only_nodes(const char *reason)
{
	return text_is_in(reason, NAME_LIST("None", "Resources", "Priority", "NodeDown")) ||
	       text_starts_with(reason, "ReqNodeNotAvail") ||
	       text_starts_with(reason, "Nodes required");
}

/*
 * MinMemory reads the same for --mem and for --mem-per-cpu, so the total comes from the TRES. For a
 * job that asks for no memory, the TRES show a whole node's, which does not count.
 */
static double memory_of(const char *least, const char *resources)
{
	const char *found = strstr(resources, ",mem=");
	AUTO_FREE char *total =
		found ? alloc_copy(found + strlen(",mem="), strcspn(found + strlen(",mem="), ","))
		      : NULL;

	return quantity_bytes(least, MIB) > 0 ? quantity_bytes(total ?: least, MIB) : 0;
}

static void parse_job(slurm_job_list *jobs, char *line)
{
	const char *id = next_field(&line);
	struct slurm_queued_job job = {.is_pending = !strcmp(next_field(&line), "PD")};

	job.nodes = fmax(strtod(next_field(&line), NULL), 1);
	job.cpus = quantity_count(next_field(&line));
	job.threads_per_core = quantity_count(next_field(&line));

	const char *min_memory = next_field(&line);

	job.memory_bytes = memory_of(min_memory, next_field(&line));
	job.elapsed_s = quantity_seconds(next_field(&line), 1);

	const char *hosts = next_field(&line), *reason = next_field(&line);

	if (!line)
		return;
	job.waits_for_nodes = job.is_pending && lacks_only_nodes(reason);
	job.id = alloc_string(id);
	job.hosts = alloc_string(hosts);
	job.name = alloc_string(line);
	array_push(jobs, job);
}

slurm_job_list slurm_parse_jobs(const char *output)
{
	AUTO_FREE char *copy = alloc_string(output);
	slurm_job_list jobs = {0};

	for (char *rest = copy; rest;)
		parse_job(&jobs, strsep(&rest, "\n"));
	return jobs;
}

void slurm_jobs_free(slurm_job_list *jobs)
{
	array_each (job, jobs) {
		free(job->id);
		free(job->name);
		free(job->hosts);
	}
	array_free(jobs);
}

/* The script waits until squeue shows the drained node empty. A failed squeue proves nothing. */
void slurm_write_node_script(const char *name, const text_list *slurmd_options, FILE *script)
{
	AUTO_FREE char *node = text_shell_word(name);

	fprintf(script, "node=%s leaving=\ntrap 'leaving=1' TERM\nslurmd -D -N \"$node\"", node);
	array_each (option, slurmd_options) {
		AUTO_FREE char *quoted = text_shell_word(*option);

		fprintf(script, " %s", quoted);
	}
	fputs(" &\nworker=$!\n"
	      "scontrol update nodename=\"$node\" state=resume 2>/dev/null\n"
	      "[ \"$leaving\" ] || wait $worker\n"
	      "[ \"$leaving\" ] || exit\n"
	      "until scontrol update nodename=\"$node\" state=drain reason=whorl &&\n"
	      "    jobs=$(squeue --noheader --nodelist=\"$node\") && [ -z \"$jobs\" ]; do\n"
	      "    sleep 1\n"
	      "done\n"
	      "kill $worker\nwait $worker\n"
	      "scontrol update nodename=\"$node\" state=down reason=whorl\n",
	      script);
}
