#include "store/views/load.h"

#include <string.h>

#include "base/text_index.h"

static struct load_row *row_for(load_row_list *rows, struct text_index *keys,
				const struct fingerprint_file_system *file_system,
				const char *group)
{
	const char *path = file_system->path ?: "";
	AUTO_FREE char *key = alloc_printf("%zu %s%s", strlen(path), path, group ?: "");
	size_t number = text_index_add(keys, key);

	if (number >= rows->count)
		array_push(rows, {file_system, group, .io = NO_IO_TOTALS, .position = number});
	return &rows->items[number];
}

static void set_time_shares(load_row_list *rows)
{
	AUTO_TEXT_INDEX struct text_index paths = {0};
	AUTO_FREE double *totals_s = alloc_zeroed(rows->count + 1, sizeof(*totals_s));

	array_each (row, rows)
		total_add(&totals_s[text_index_add(&paths, row->file_system->path ?: "")],
			  row->io.time_s);
	array_each (row, rows)
		row->time_share = row->io.time_s /
				  totals_s[text_index_add(&paths, row->file_system->path ?: "")];
}

static int compare_rows(const void *first, const void *second)
{
	const struct load_row *a = first, *b = second;

	return ORDER(b->file_system->is_shared.is_true, a->file_system->is_shared.is_true)
		       ?: total_order(a->io.time_s, b->io.time_s) ?: ORDER(a->position, b->position);
}

load_row_list load_rows(const job_run_groups *jobs, const struct schema_key *grouping)
{
	AUTO_TEXT_INDEX struct text_index keys = {0};
	load_row_list rows = {0};

	array_each (job, jobs) {
		array_each (run, job) {
			array_each (file_system, &(*run)->usage->file_systems) {
				struct load_row *row = row_for(&rows, &keys, file_system,
							       summary_text(*run, grouping));

				row->jobs += row->last_job != job;
				row->last_job = job;
				io_totals_add(&row->io, IO_TOTALS_OF(file_system), 1);
			}
		}
	}
	set_time_shares(&rows);
	array_sort(&rows, compare_rows);
	return rows;
}
