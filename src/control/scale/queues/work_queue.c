/* A Work Queue manager, such as Makeflow. whorl reads its HTTP status pages. */
#include <assert.h>
#include <string.h>

#include "base/units.h"
#include "control/scale/commands.h"
#include "control/scale/queues/queue.h"
#include "host/libcurl.h"

#include "model/schema/declare.h"

#include "control/scale/queues/work_queue.def"

#include "model/schema/define.h"

#include "control/scale/queues/work_queue.def" /* NOLINT(readability-duplicate-include) */

/* The manager stalls while it lists its tasks, so a longer queue is only counted. */
#define MOST_LISTED_TASKS 5000
#define OWN_PREFIX "whorl-"
#define HIGH_BYTE "\\uffffff"
#define HEX_DIGITS "0123456789abcdef"

static const char *address_of(const struct task_queue *queue)
{
	return ((const struct work_queue_keys *)queue->keys)->address;
}

/* Returns the host and the port, or an empty list if the address is malformed. */
static text_list split_address(const char *address)
{
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	AUTO_FREE char *host =
		colon ? alloc_copy(address, colon - address) : alloc_string("127.0.0.1");

	if (!*port || port[strspn(port, "0123456789")] || *host == '-' || !*host)
		return (text_list){0};
	return text_list_of(NAME_LIST(host, port));
}

static const char *check(const void *section, struct error *error)
{
	const struct work_queue_keys *keys = section;
	AUTO_TEXT_LIST text_list parts = split_address(keys->address);

	if (parts.count)
		return NULL;
	error_set(error, "the manager's address has no port");
	error_remedy(error,
		     "Write it like head:9123, with a host name that the workers can reach.");
	return "address";
}

/* The manager writes \' for a quote, and a byte above 127 as in \uffffffc3. Neither is JSON. */
static char *fix_escapes(const char *text)
{
	char *fixed = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&fixed, &size));

	for (; *text; text++) {
		if (*text != '\\' || !text[1]) {
			putc_unlocked(*text, stream);
		} else if (text_starts_with(text, HIGH_BYTE) &&
			   strspn(text + strlen(HIGH_BYTE), HEX_DIGITS) >= 2) {
			text += strlen(HIGH_BYTE) + 1;
			putc_unlocked(strtol((char[]){text[-1], *text, '\0'}, NULL, 16), stream);
		} else {
			text++;
			fprintf(stream, "%s%c", strchr("\"\\/bfnrtu", *text) ? "\\" : "", *text);
		}
	}
	fclose(stream);
	return fixed;
}

/* work_queue_status is not used, because it fails on those escapes. */
static json_t *ask(const struct task_queue *queue, const char *topic, struct error *error)
{
	AUTO_TEXT_LIST text_list address = split_address(address_of(queue));

	assert(address.items);

	AUTO_FREE char *url =
		alloc_printf("http://%s:%s/%s_status", address.items[0], address.items[1], topic);
	AUTO_FREE char *text = libcurl_get(url, NULL, queue->timeout_s, error);

	if (!text)
		return NULL;

	/* text_valid writes invalid UTF-8 as escapes that JSON lacks, so fix those too. */
	AUTO_FREE char *bytes = fix_escapes(text), *valid = text_valid(bytes),
		       *json = fix_escapes(valid);
	AUTO_JSON json_t *list = json_loads(json, JSON_DECODE_INT_AS_REAL, NULL);

	if (!json_is_array(list))
		error_set(error, "%s did not return a JSON list", url);
	return json_is_array(list) ? TAKE(list) : NULL;
}

static struct resources size_of(const json_t *row, const char *cores, const char *memory)
{
	struct resources size = {json_number_at(row, cores), json_number_at(row, memory) * MIB};

	return (struct resources){size.cores > 0 ? size.cores : NAN,
				  size.memory_bytes > 0 ? size.memory_bytes : NAN};
}

/* The snapshot's row of each worker, by the address from which it is connected. */
struct worker_addresses {
	struct text_index index;
	ARRAY(size_t) rows;
};

static void addresses_free(struct worker_addresses *addresses)
{
	text_index_free(&addresses->index);
	array_free(&addresses->rows);
}

/* The worker that a task or a worker of the status names, or -1. */
static long worker_of(const struct worker_addresses *addresses, const json_t *item)
{
	long number = text_index_find(&addresses->index, json_text_at(item, "address_port") ?: "");

	return number < 0 || !addresses->rows.items ? -1 : (long)addresses->rows.items[number];
}

/*
 * whorl's workers report their name as their operating system, because that is the only field of
 * the status that a worker can choose.
 */
static void add_workers(struct queue_snapshot *snapshot, json_t *workers,
			struct worker_addresses *by_address)
{
	each_item (worker, workers) {
		const char *system = json_text_at(worker, "os") ?: "",
			   *address = json_text_at(worker, "address_port") ?: "";
		struct resources size = size_of(worker, "cores_total", "memory_total");

		if (!(size.cores > 0))
			continue;

		size_t row = snapshot_worker(
			snapshot, text_starts_with(system, OWN_PREFIX) ? system : address, size);

		if (text_index_add(&by_address->index, address) == by_address->rows.count)
			array_push(&by_address->rows, {row});
	}
}

static void add_listed_tasks(struct queue_snapshot *snapshot, json_t *tasks,
			     const struct worker_addresses *by_address)
{
	each_item (task, tasks) {
		long worker = worker_of(by_address, task);
		size_t batch = snapshot_batch(snapshot, json_text_at(task, "category") ?: "default",
					      size_of(task, "cores", "memory"));
		AUTO_FREE char *id = alloc_printf("%.0f", json_number_at(task, "taskid"));

		if (worker >= 0)
			snapshot_add_running(snapshot, id, batch, worker,
					     (json_number_at(task, "current_time") -
					      json_number_at(task, "time_when_commit_start")) /
						     1e6);
		else
			snapshot->forecast.batches.items[batch].waiting +=
				!strcmp(json_text_at(task, "state") ?: "", "WAITING");
	}
}

/*
 * With so many tasks waiting it hardly matters which runs where, so the running ones are assigned
 * to workers in order of category.
 */
static void add_counted_tasks(struct queue_snapshot *snapshot, json_t *categories, json_t *workers,
			      const struct worker_addresses *by_address)
{
	ARRAY(size_t) running = {0};

	each_item (category, categories) {
		size_t batch = snapshot_batch(
			snapshot, json_text_at(category, "category") ?: "default",
			size_of(category, "first_allocation.cores", "first_allocation.memory"));

		snapshot->forecast.batches.items[batch].waiting +=
			either(json_number_at(category, "tasks_waiting"), 0);
		for (long i = either(json_number_at(category, "tasks_on_workers"), 0); i > 0; i--)
			array_push(&running, {batch});
	}
	each_item (worker, workers) {
		long number = worker_of(by_address, worker);

		for (long i = either(json_number_at(worker, "total_tasks_running"), 0);
		     number >= 0 && i > 0 && running.count; i--)
			snapshot_add_running(snapshot, "", running.items[--running.count], number,
					     0);
	}
	array_free(&running);
}

static bool poll_queue(const struct task_queue *queue, struct queue_snapshot *snapshot,
		       struct error *error)
{
	AUTO_JSON json_t *status = ask(queue, "queue", error);
	CLEANUP(addresses_free) struct worker_addresses by_address = {0};
	const json_t *totals = json_array_get(status, 0);
	double waiting = json_number_at(totals, "tasks_waiting");

	if (status && isnan(waiting))
		return error_set(error, "the manager did not report the length of its queue");

	bool lists = waiting + json_number_at(totals, "tasks_on_workers") <= MOST_LISTED_TASKS;
	AUTO_JSON json_t *workers = status ? ask(queue, "worker", error) : NULL;
	AUTO_JSON json_t *tasks = workers && lists ? ask(queue, "task", error) : NULL;

	if (!workers || (lists && !tasks))
		return false;
	add_workers(snapshot, workers, &by_address);
	if (lists)
		add_listed_tasks(snapshot, tasks, &by_address);
	else
		add_counted_tasks(snapshot, json_at(totals, "categories"), workers, &by_address);
	snapshot->counts_finished = true;
	each_item (category, json_at(totals, "categories"))
		snapshot_add_finished(snapshot, json_text_at(category, "category") ?: "default",
				      json_number_at(category, "tasks_done"));
	return true;
}

/*
 * A task has a folder from its arrival until its results are fetched. The script pauses the worker
 * while it looks for one, so that no task can arrive between the check and the kill.
 */
static void write_worker(const struct task_queue *queue, const char *name, FILE *script)
{
	AUTO_TEXT_LIST text_list address = split_address(address_of(queue));
	const struct resources *size = &queue->worker;
	const struct work_queue_keys *keys = queue->keys;

	fputs("folder=$(mktemp -d) || exit\nleaving=\ntrap 'leaving=1' TERM\nwork_queue_worker",
	      script);
	/* By default it offers the whole node's memory, and Slurm would kill it for using that. */
	if (!(size->memory_bytes > 0))
		fprintf(script,
			" ${SLURM_MEM_PER_NODE:+--memory=$SLURM_MEM_PER_NODE}"
			" ${SLURM_MEM_PER_CPU:+--memory=$((SLURM_MEM_PER_CPU * %.0f))}",
			size->cores);
	/* whorl's options come after the user's, so they win. Draining depends on them. */
	shell_write_words(&keys->options, script);
	fprintf(script, " --os %s --workdir \"$folder\" --cores %.0f", name, size->cores);
	if (size->memory_bytes > 0)
		fprintf(script, " --memory %.0f", ceil(size->memory_bytes / MIB));
	shell_write_words(&address, script);
	fputs(" &\nworker=$!\n"
	      "[ \"$leaving\" ] || wait $worker\n"
	      "while [ \"$leaving\" ] && kill -STOP $worker 2>/dev/null; do\n"
	      "    sleep 0.02\n"
	      "    set -- \"$folder\"/*/t.*\n"
	      "    [ -e \"$1\" ] || { kill -KILL $worker; break; }\n"
	      "    kill -CONT $worker\n"
	      "    sleep 0.3\n"
	      "done\n"
	      "wait $worker 2>/dev/null\n"
	      "rm -rf \"$folder\"\n",
	      script);
}

const struct queue_kind work_queue_kind = {
	.variant = {"work_queue", work_queue_keys_schema, check},
	.poll = poll_queue,
	.address = address_of,
	.write_worker = write_worker,
};
