#include "store/query.h"

#include "base/file.h"

static const struct column_alias aliases[] = {
	{"profile", "path"},	  {"name", "program"},
	{"job", "job_id"},	  {"started", "started_at"},
	{"time", "wall_s"},	  {"cores", "cores_busy"},
	{"memory", "peak_bytes"}, {0},
};

const struct column_set run_columns = {run_row_schema, aliases, "list", "run"};

void query_filter(run_list *runs, const struct column_filter *filter)
{
	array_each (run, runs)
		if (!column_passes(filter, &(*run)->row))
			summary_free(run);
	run_list_compact(runs);
}

void query_set_distances(run_list *runs, const struct signature *reference,
			 const char *reference_path)
{
	array_each (run, runs) {
		double distance = signature_distance(reference, &(*run)->signature);

		(*run)->row.distance = figure_rounded(distance);
		if (isnan(distance) ||
		    (!distance && file_is_same((*run)->row.path, reference_path)))
			summary_free(run);
	}
	run_list_compact(runs);
}

struct run_order {
	const struct schema_key *column;
	int direction;
};

static int compare_runs(const struct run_summary *a, const struct run_summary *b,
			const void *context)
{
	const struct run_order *by = context;

	return column_order(column_text(by->column, &a->row), column_number(by->column, &a->row),
			    column_text(by->column, &b->row), column_number(by->column, &b->row),
			    by->direction);
}

void query_sort(run_list *runs, const struct schema_key *column, bool is_reversed)
{
	bool ascends = column->type == SCHEMA_TEXT
			       ? !COLUMN_IS(column, started_at)
			       : COLUMN_IS(column, distance) || COLUMN_IS(column, class);

	run_list_sort(runs, compare_runs,
		      &(struct run_order){column, ascends != is_reversed ? 1 : -1});
}
