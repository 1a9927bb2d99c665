/* A manager of Work Queue, such as Makeflow, through its pages of status. */
#include <string.h>

#include "base/units.h"
#include "control/scale/queues/queue_kind.h"
#include "host/libcurl.h"

/* The manager does nothing else while it lists its tasks. */
#define MOST_LISTED_TASKS 5000
#define OWN_PREFIX "whorl-"
#define HIGH_BYTE "\\uffffff"
#define HEX_DIGITS "0123456789abcdef"

static json_t *address_words(const struct pool_settings *settings)
{
	const char *address = json_text_at(settings->queue, "address"),
		   *colon = strrchr(address, ':');
	const char *port = colon ? colon + 1 : address;

	if (!*port || port[strspn(port, "0123456789")] || *address == '-' || colon == address)
		return NULL;
	return json_pack("[o, s]",
			 colon ? json_stringn(address, colon - address) : json_string("127.0.0.1"),
			 port);
}

static bool check(const struct pool_settings *settings, struct error *error)
{
	AUTO_JSON json_t *words = address_words(settings);

	if (words)
		return true;
	document_refuse(&settings->document, json_at(settings->queue, "address"), error,
			"the manager's address has no port");
	return error_remedy(error, "Write it like head:9123, as the workers can reach it.");
}

/* The manager writes \' for a quote, and a byte above 127 as in \uffffffc3. Neither is JSON. */
static char *mend_escapes(const char *text)
{
	char *mended = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&mended, &size));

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
	return mended;
}

/* Not through work_queue_status, which fails at those bytes. */
static json_t *ask(const struct pool_settings *settings, const char *topic, struct error *error)
{
	AUTO_JSON json_t *address = address_words(settings);
	AUTO_FREE char *url = alloc_printf("http://%s:%s/%s_status",
					   json_string_value(json_array_get(address, 0)),
					   json_string_value(json_array_get(address, 1)), topic);
	AUTO_FREE char *text = libcurl_get(url, NULL, settings->command_timeout_s, error);

	if (!text)
		return NULL;

	/* Bytes that are no UTF-8 become escapes that JSON lacks, too. */
	AUTO_FREE char *bytes = mend_escapes(text), *valid = text_valid(bytes),
		       *json = mend_escapes(valid);
	AUTO_JSON json_t *list = json_loads(json, JSON_DECODE_INT_AS_REAL, NULL);

	if (!json_is_array(list))
		error_set(error, "%s gave no list", url);
	return json_is_array(list) ? TAKE(list) : NULL;
}

static struct size size_of(const json_t *row, const char *cores, const char *memory)
{
	struct size size = {json_number_at(row, cores), json_number_at(row, memory) * MIB};

	return (struct size){size.cores > 0 ? size.cores : NAN,
			     size.memory_bytes > 0 ? size.memory_bytes : NAN};
}

/* The manager shows nothing else that a worker can choose, so whorl's give their name as their
 * system. */
static void add_workers(struct census *census, json_t *workers, json_t *by_address)
{
	each_item (worker, workers) {
		const char *system = json_text_at(worker, "os") ?: "",
			   *address = json_text_at(worker, "address_port") ?: "";
		struct size size = size_of(worker, "cores_total", "memory_total");

		if (size.cores > 0)
			json_object_set_new(
				by_address, address,
				json_integer(census_worker(
					census,
					text_starts_with(system, OWN_PREFIX) ? system : address,
					size)));
	}
}

static void add_listed_tasks(struct census *census, json_t *tasks, const json_t *by_address)
{
	each_item (task, tasks) {
		const json_t *worker =
			json_object_get(by_address, json_text_at(task, "address_port") ?: "");
		size_t batch = census_batch(census, json_text_at(task, "category") ?: "default",
					    size_of(task, "cores", "memory"));
		AUTO_FREE char *id = alloc_printf("%.0f", json_number_at(task, "taskid"));

		if (worker)
			census_add_running(census, id, batch, json_integer_value(worker),
					   (json_number_at(task, "current_time") -
					    json_number_at(task, "time_when_commit_start")) /
						   1e6);
		else
			census->forecast.batches.items[batch].waiting +=
				!strcmp(json_text_at(task, "state") ?: "", "WAITING");
	}
}

/* Behind so long a queue it hardly matters which task runs where, so each category takes its turn.
 */
static void add_counted_tasks(struct census *census, json_t *categories, json_t *workers,
			      const json_t *by_address)
{
	ARRAY(size_t) running = {0};

	each_item (category, categories) {
		size_t batch = census_batch(
			census, json_text_at(category, "category") ?: "default",
			size_of(category, "first_allocation.cores", "first_allocation.memory"));

		census->forecast.batches.items[batch].waiting +=
			either(json_number_at(category, "tasks_waiting"), 0);
		for (long i = either(json_number_at(category, "tasks_on_workers"), 0); i > 0; i--)
			array_push(&running, {batch});
	}
	each_item (worker, workers) {
		const json_t *number =
			json_object_get(by_address, json_text_at(worker, "address_port") ?: "");

		for (long i = either(json_number_at(worker, "total_tasks_running"), 0);
		     number && i > 0 && running.count; i--)
			census_add_running(census, "", running.items[--running.count],
					   json_integer_value(number), 0);
	}
	array_free(&running);
}

static bool count(const struct pool_settings *settings, struct census *census, struct error *error)
{
	AUTO_JSON json_t *status = ask(settings, "queue", error), *by_address = json_object();
	const json_t *queue = json_array_get(status, 0);
	double waiting = json_number_at(queue, "tasks_waiting");

	if (status && isnan(waiting))
		return error_set(error, "the manager told nothing of the queue");

	bool lists = waiting + json_number_at(queue, "tasks_on_workers") <= MOST_LISTED_TASKS;
	AUTO_JSON json_t *workers = status ? ask(settings, "worker", error) : NULL;
	AUTO_JSON json_t *tasks = workers && lists ? ask(settings, "task", error) : NULL;

	if (!workers || (lists && !tasks))
		return false;
	add_workers(census, workers, by_address);
	if (lists)
		add_listed_tasks(census, tasks, by_address);
	else
		add_counted_tasks(census, json_at(queue, "categories"), workers, by_address);
	census->finished = json_object();
	each_item (category, json_at(queue, "categories"))
		json_object_set(census->finished, json_text_at(category, "category") ?: "default",
				json_at(category, "tasks_done"));
	return true;
}

/* A task has a folder from its arrival until its results are fetched, and a stopped worker takes
 * none. */
static void write_worker(const struct pool_settings *settings, const char *name, FILE *script)
{
	AUTO_JSON json_t *address = address_words(settings);
	const struct size *size = &settings->bounds.worker;

	fputs("folder=$(mktemp -d) || exit\nleaving=\ntrap 'leaving=1' TERM\nwork_queue_worker",
	      script);
	/* It would offer the whole node's memory, and Slurm would kill it for using that. */
	if (!(size->memory_bytes > 0))
		fprintf(script,
			" ${SLURM_MEM_PER_NODE:+--memory=$SLURM_MEM_PER_NODE}"
			" ${SLURM_MEM_PER_CPU:+--memory=$((SLURM_MEM_PER_CPU * %.0f))}",
			size->cores);
	/* The last of an option wins, and the draining depends on these. */
	pool_write_words(json_at(settings->queue, "options"), script);
	fprintf(script, " --os %s --workdir \"$folder\" --cores %.0f", name, size->cores);
	if (size->memory_bytes > 0)
		fprintf(script, " --memory %.0f", ceil(size->memory_bytes / MIB));
	pool_write_words(address, script);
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

const struct queue_kind work_queue_kind = {"work_queue", NAME_LIST("address"), check, count,
					   NULL,	 write_worker};
