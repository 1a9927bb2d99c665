/* The pending jobs of a partition. A worker is one of its nodes. */
#include <string.h>

#include "base/quantity.h"
#include "base/units.h"
#include "control/scale/queues/queue_kind.h"
#include "model/hosts.h"

#define JOB_FORMAT                                                                                 \
	"--Format=JobArrayID:|,StateCompact:|,NumNodes:|,NumCPUs:|,Threads:|,MinMemory:|,tres-"    \
	"alloc:|,TimeUsed:|,NodeList:|,Reason:|,Name:"

static char *ask(const struct pool_settings *settings, json_t *words, struct error *error)
{
	json_array_append_new(
		words, json_sprintf("--partition=%s", json_text_at(settings->queue, "partition")));
	return pool_ask(settings, words, NULL, error);
}

static const char *next_field(char **line)
{
	return strsep(line, "|") ?: "";
}

/*
 * Returns how many of Slurm's CPUs each of its cores has. A sign after the state tells of a node
 * that does not answer, or is powered down.
 */
static double add_node(struct census *census, char *line)
{
	const char *name = next_field(&line), *state = next_field(&line);
	double cpus = quantity_number(next_field(&line)),
	       sockets = quantity_number(next_field(&line));
	double cores = fmin(cpus, sockets * quantity_number(next_field(&line))),
	       memory = quantity_number(next_field(&line)) * MIB;
	bool is_leaving = !strcmp(state, "draining");

	if (cores > 0 &&
	    (is_leaving || text_is_in(state, NAME_LIST("idle", "mixed", "allocated", "allocated+",
						       "completing", "planned", "mixed-")))) {
		size_t number = census_worker(census, name, (struct size){cores, memory});

		census->forecast.workers.items[number].is_leaving = is_leaving;
	}
	return cpus / cores;
}

/* No new node helps a job that is held, or waits for another or for a limit. */
static bool lacks_only_nodes(const char *reason)
{
	return text_is_in(reason, NAME_LIST("None", "Resources", "Priority", "NodeDown")) ||
	       text_starts_with(reason, "ReqNodeNotAvail") ||
	       text_starts_with(reason, "Nodes required");
}

/*
 * MinMemory is the same for --mem and for --mem-per-cpu, and the TRES have the whole job's. Of a
 * job that asks for none they have a node's.
 */
static double memory_of(const char *least, const char *resources)
{
	const char *found = strstr(resources, ",mem=");
	AUTO_FREE char *total =
		found ? alloc_copy(found + strlen(",mem="), strcspn(found + strlen(",mem="), ","))
		      : NULL;

	return quantity_bytes(least, MIB) > 0 ? quantity_bytes(total ?: least, MIB) : 0;
}

/* A job on several nodes counts as a task on each. */
static void add_job(struct census *census, char *line, double core_cpus)
{
	const char *id = next_field(&line), *state = next_field(&line);
	double nodes = fmax(strtod(next_field(&line), NULL), 1),
	       cpus = quantity_count(next_field(&line));
	double used_of_core = quantity_count(next_field(&line));
	const char *least_memory = next_field(&line);
	double memory = memory_of(least_memory, next_field(&line)) / nodes,
	       age_s = quantity_seconds(next_field(&line), 1);
	const char *hosts = next_field(&line), *reason = next_field(&line);
	bool is_pending = !strcmp(state, "PD");

	if (!line || (is_pending && !lacks_only_nodes(reason)))
		return;

	/* A job that waits counts only the hardware threads that it will use, and gets whole cores.
	 */
	double cores = is_pending ? ceil(cpus / nodes / fmin(used_of_core, core_cpus))
				  : ceil(cpus / nodes) / core_cpus;
	size_t batch = census_batch(census, line, (struct size){cores, memory});
	CLEANUP(words_free) struct words names = {0};

	census->has_waiting_gang |= is_pending && nodes > 1;
	if (is_pending)
		census->forecast.batches.items[batch].waiting += nodes;
	else
		hosts_expand(hosts, &names);
	words_each (name, &names) {
		long worker = census_find_worker(census, name);
		AUTO_FREE char *task = alloc_printf("%s@%s", id, name);

		if (worker >= 0)
			census_add_running(census, task, batch, worker, age_s);
	}
}

static bool count(const struct pool_settings *settings, struct census *census, struct error *error)
{
	AUTO_FREE char *nodes = ask(settings,
				    json_pack("[s, s, s, s]", "sinfo", "--noheader", "--Node",
					      "--format=%N|%T|%c|%X|%Y|%m"),
				    error);
	AUTO_FREE char *jobs = nodes ? ask(settings,
					   json_pack("[s, s, s, s]", "squeue", "--noheader",
						     "--array", JOB_FORMAT),
					   error)
				     : NULL;

	if (nodes && !*nodes)
		return error_set(error, "Slurm shows no node in partition %s",
				 json_text_at(settings->queue, "partition"));

	double core_cpus = NAN;

	for (char *rest = nodes; rest;)
		core_cpus = fmin(core_cpus, add_node(census, strsep(&rest, "\n")));
	for (char *rest = jobs; rest;)
		add_job(census, strsep(&rest, "\n"), either(core_cpus, 1));
	return jobs;
}

/* One that an administrator has drained or reserved, or that holds a job, is not whorl's to resume.
 */
static bool is_spare(const char *state, const char *reason)
{
	return text_starts_with(state, "down") || text_starts_with(state, "unknown") ||
	       text_starts_with(state, "idle") || text_starts_with(state, "power") ||
	       (text_starts_with(state, "drained") && !strcmp(reason, "whorl"));
}

static json_t *list_names(const struct pool_settings *settings, struct error *error)
{
	AUTO_FREE char *nodes =
		ask(settings,
		    json_pack("[s, s, s, s]", "sinfo", "--noheader", "--Node", "--format=%N|%T|%E"),
		    error);
	AUTO_JSON json_t *taken = json_object();
	CLEANUP(words_free) struct words allowed = {0};
	json_t *names = nodes ? json_array() : NULL;

	for (char *rest = nodes, *line; (line = strsep(&rest, "\n"));) {
		const char *name = next_field(&line), *state = next_field(&line);

		if (!is_spare(state, line ?: ""))
			json_object_set_new_nocheck(taken, name, json_true());
	}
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

/* A drained node gets no new job, and a controller that does not answer proves no node empty. */
static void write_worker(const struct pool_settings *settings, const char *name, FILE *script)
{
	AUTO_FREE char *node = text_shell_word(name);

	fprintf(script, "node=%s leaving=\ntrap 'leaving=1' TERM\nslurmd -D -N \"$node\"", node);
	pool_write_words(json_at(settings->queue, "options"), script);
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

const struct queue_kind slurm_queue_kind = {
	"slurm", NAME_LIST("partition", "nodes"), check, count, list_names, write_worker};
