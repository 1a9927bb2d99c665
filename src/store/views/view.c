#include "store/views/view.h"

json_t *site_row(json_t *rows, const char *key, json_t *first)
{
	if (!json_object_get(rows, key))
		json_object_set_nocheck(rows, key, first);
	json_decref(first);
	return json_object_get(rows, key);
}

void site_add(json_t *row, const char *key, double amount)
{
	if (isfinite(amount))
		json_object_set_new(
			row, key, json_real(json_number_value(json_object_get(row, key)) + amount));
}

json_t *site_ranking(json_t *rows, const char *first_key, const char *second_key)
{
	json_t *list = json_array(), *row;
	const char *key;

	json_object_foreach (rows, key, row)
		json_array_append(list, row);
	json_decref(rows);
	return json_ranked(list, first_key, second_key);
}

static const char *const amounts[] = {"read_bytes", "write_bytes", "calls", "time_s"};

json_t *site_file_systems(const struct summary *run)
{
	return json_at(run->row, USAGE_KEY ".file_systems");
}

void site_add_load(json_t *row, const json_t *from, double share)
{
	for (size_t i = 0; i < COUNT_OF(amounts); i++)
		site_add(row, amounts[i], share * json_number_at(from, amounts[i]));
}
