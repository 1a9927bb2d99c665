#include "store/views/load.h"

#include <string.h>

static struct load_row *row_for(struct load_totals *totals,
				const struct job_file_system *file_system, const char *group)
{
	const char *path = file_system->path ?: "";
	AUTO_FREE char *key = alloc_printf("%zu %s%s", strlen(path), path, group ?: "");
	size_t number = text_index_add(&totals->keys, key);

	if (number >= totals->rows.count)
		array_push(&totals->rows, {alloc_string(path), alloc_string(file_system->fs_type),
					   file_system->is_shared.is_true, alloc_string(group),
					   .io = NO_IO_TOTALS, .position = number});
	return &totals->rows.items[number];
}

void load_add(struct load_totals *totals, const char *group, const struct job_row *job,
	      size_t serial)
{
	array_each (file_system, &job->file_systems) {
		struct load_row *row = row_for(totals, file_system, group);

		row->jobs += row->last_job != serial;
		row->last_job = serial;
		io_totals_add(&row->io, IO_TOTALS_OF(file_system), 1);
	}
}

static int compare_rows(const void *first, const void *second)
{
	const struct load_row *a = first, *b = second;

	return ORDER(b->is_shared, a->is_shared)
		       ?: total_order(a->io.time_s, b->io.time_s) ?: ORDER(a->position, b->position);
}

void load_sort(struct load_totals *totals)
{
	AUTO_TEXT_INDEX struct text_index paths = {0};
	AUTO_FREE double *totals_s = alloc_zeroed(totals->rows.count + 1, sizeof(*totals_s));

	array_each (row, &totals->rows)
		total_add(&totals_s[text_index_add(&paths, row->path)], row->io.time_s);
	array_each (row, &totals->rows)
		row->time_share = row->io.time_s / totals_s[text_index_add(&paths, row->path)];
	array_sort(&totals->rows, compare_rows);
}

void load_free(struct load_totals *totals)
{
	array_each (row, &totals->rows) {
		free(row->path);
		free(row->fs_type);
		free(row->group);
	}
	array_free(&totals->rows);
	text_index_free(&totals->keys);
}
