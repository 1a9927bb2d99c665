#include "control/scale/census.h"

#include <string.h>

struct census census_new(void)
{
	return (struct census){.batch_numbers = json_object(),
			       .worker_numbers = json_object(),
			       .task_ids = json_object()};
}

static bool is_same(double a, double b)
{
	return a == b || (isnan(a) && isnan(b));
}

size_t census_batch(struct census *census, const char *category, struct size asked)
{
	size_t count = census->categories.count;
	const struct batch_of_tasks *last =
		count ? &census->forecast.batches.items[count - 1] : NULL;

	/* Tasks come in long runs of one kind. */
	if (last && is_same(last->asked.cores, asked.cores) &&
	    is_same(last->asked.memory_bytes, asked.memory_bytes) &&
	    !strcmp(census->categories.items[count - 1], category))
		return count - 1;

	AUTO_FREE char *key = alloc_printf("%g %.0f %s", asked.cores, asked.memory_bytes, category);
	const json_t *known = json_object_get(census->batch_numbers, key);

	if (known)
		return json_integer_value(known);
	json_object_set_new_nocheck(census->batch_numbers, key, json_integer(count));
	array_push(&census->categories, {alloc_string(category)});
	array_push(&census->forecast.batches, {0, asked, {NAN, NAN}, NAN});
	return count;
}

long census_find_worker(const struct census *census, const char *name)
{
	const json_t *known = json_object_get(census->worker_numbers, name);

	return known ? json_integer_value(known) : -1;
}

size_t census_worker(struct census *census, const char *name, struct size size)
{
	if (census_find_worker(census, name) < 0) {
		json_object_set_new_nocheck(census->worker_numbers, name,
					    json_integer(census->forecast.workers.count));
		array_push(&census->forecast.workers, {.size = size});
	}
	return census_find_worker(census, name);
}

void census_add_running(struct census *census, const char *id, size_t batch, size_t worker,
			double age_s)
{
	array_push(&census->forecast.running, {batch, worker, fmax(age_s, 0)});
	json_object_set_new_nocheck(census->task_ids, id,
				    json_string_nocheck(census->categories.items[batch]));
}

void census_free(struct census *census)
{
	array_each (category, &census->categories)
		free(*category);
	array_free(&census->categories);
	forecast_free(&census->forecast);
	json_decref(census->batch_numbers);
	json_decref(census->worker_numbers);
	json_decref(census->finished);
	json_decref(census->task_ids);
}
