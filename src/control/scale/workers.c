#include "control/scale/workers.h"

#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define STATE_NAME "pool"

static const char *const phase_names[] = {"starting", "ready", "missing", "leaving"};

static struct pool_worker read_worker(const char *label, json_t *row)
{
	const char *name = "", *phase = "", *address = NULL;
	int idle_cycles = 0, is_unconfirmed = false;
	struct pool_worker worker = {.label = alloc_string(label)};

	json_unpack(row, "{s?s, s?s, s?s, s?F, s?i, s?b}", "name", &name, "address", &address,
		    "phase", &phase, "since_s", &worker.since_s, "needless_cycles", &idle_cycles,
		    "is_doubtful", &is_unconfirmed);
	worker.name = alloc_string(name);
	worker.queue_address = alloc_string(address);
	worker.idle_cycles = idle_cycles;
	worker.is_unconfirmed = is_unconfirmed;
	for (size_t i = 0; i < COUNT_OF(phase_names); i++)
		if (!strcmp(phase, phase_names[i]))
			worker.phase = i;
	return worker;
}

bool worker_list_load(struct worker_list *list, const struct control_state *state,
		      struct error *error)
{
	AUTO_JSON json_t *saved = state_load(state, STATE_NAME, error);
	const char *label = NULL, *provider = NULL;
	json_t *workers = NULL, *row;
	uint64_t random = 0;

	*list = (struct worker_list){.startup_s = NAN};
	if (!saved)
		return false;
	json_unpack(saved, "{s?o, s?s, s?s, s?I, s?F}", "workers", &workers, "label", &label,
		    "provider", &provider, "number", &list->last_number, "startup_s",
		    &list->startup_s);
	if (!label && getentropy(&random, sizeof(random)))
		return error_system(error, "cannot make a random name for the pool");
	list->pool_label =
		alloc_string(label)
			?: alloc_printf("whorl-%010llx", (unsigned long long)random >> 24);
	list->provider = alloc_string(provider);
	json_object_foreach (workers, label, row)
		array_push(&list->workers, read_worker(label, row));
	return true;
}

bool worker_list_save(const struct worker_list *list, const struct control_state *state,
		      struct error *error)
{
	json_t *workers = json_object();

	array_each (worker, &list->workers)
		if (!worker->is_gone)
			json_object_set_new(
				workers, worker->label,
				json_pack("{s:s, s:s*, s:s, s:f, s:i, s:o*}", "name", worker->name,
					  "address", worker->queue_address, "phase",
					  phase_names[worker->phase], "since_s", worker->since_s,
					  "needless_cycles", worker->idle_cycles, "is_doubtful",
					  worker->is_unconfirmed ? json_true() : NULL));

	AUTO_JSON json_t *saved =
		json_pack("{s:s, s:s, s:I, s:o, s:o*}", "label", list->pool_label, "provider",
			  list->provider, "number", list->last_number, "workers", workers,
			  "startup_s", json_real(list->startup_s));

	return state_save(state, STATE_NAME, saved, error);
}

static void worker_free(struct pool_worker *worker)
{
	sequence_abandon(&worker->request);
	free(worker->label);
	free(worker->name);
	free(worker->queue_address);
}

void worker_list_remove_gone(struct worker_list *list)
{
	size_t kept = 0;

	array_each (worker, &list->workers) {
		if (worker->is_gone)
			worker_free(worker);
		else
			list->workers.items[kept++] = *worker;
	}
	list->workers.count = kept;
}

void worker_list_free(struct worker_list *list)
{
	array_each (worker, &list->workers)
		worker_free(worker);
	array_free(&list->workers);
	free(list->pool_label);
	free(list->provider);
}
