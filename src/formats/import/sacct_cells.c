#include "formats/import/sacct_cells.h"

#include <string.h>
#include <time.h>

#include "base/quantity.h"
#include "base/text.h"
#include "base/units.h"
#include "host/schedulers/sacct_values.h"

/* Some releases print a request for each CPU as one for each node, with this flag still in it. */
#define PER_CPU_FLAG_BYTES (0x80000000U * MIB)
#define SMALLEST_PEAK_BYTES 4096

bool sacct_cell_is_in(const struct row *row, int column, const char *const words[])
{
	for (; row->cells[column] && *words; words++)
		if (!strcasecmp(row->cells[column], *words))
			return true;
	return false;
}

/* sacct gives no time zone, so only differences are meaningful. */
double sacct_read_timestamp_s(const char *cell)
{
	static const char *const forms[] = {"%Y-%m-%dT%T", "%Y-%m-%d %T", "%Y/%m/%d %T",
					    "%d.%m.%Y %T"};

	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		struct tm parts = {0};
		const char *rest = strptime(cell, forms[i], &parts);

		if (rest && !*rest)
			return timegm(&parts);
	}
	/* A smaller number is a spreadsheet's count of days. */
	return quantity_count(cell) > 1e8 ? quantity_count(cell) : NAN;
}

double sacct_timestamp_s(struct row *row, int column)
{
	if (sacct_cell_is_in(row, column, NAME_LIST("Unknown", "None")))
		return NAN;
	return row_checked(row, column, sacct_read_timestamp_s(row->cells[column] ?: ""),
			   "2026-01-31T14:05:00");
}

double sacct_elapsed_s(struct row *row)
{
	double given_s = either(row_seconds(row, SACCT_ELAPSED_RAW, 1),
				row_seconds(row, SACCT_ELAPSED, NAN));

	if (!isnan(given_s))
		return given_s;

	double between_s = sacct_timestamp_s(row, SACCT_END) - sacct_timestamp_s(row, SACCT_START);

	return between_s >= 0 ? between_s : NAN;
}

/* Of a list such as "cpu=8,mem=24000M,node=1". */
double sacct_resource(struct row *row, int column, const char *name)
{
	const char *prefix = row->truncated[column],
		   *whole_end = prefix ? strrchr(prefix, ',') : NULL;
	AUTO_FREE char *list = whole_end ? alloc_copy(prefix, whole_end - prefix)
					 : alloc_string(row->cells[column]);
	bool is_in_mib = !strcmp(name, "mem") && column < SACCT_USAGE_MAX;
	AUTO_FREE char *value = sacct_resource_text(list, name);

	return value ? row_checked(row, column, quantity_bytes(value, is_in_mib ? MIB : 1),
				   "cpu=8,mem=24000M,node=1")
		     : NAN;
}

double sacct_node_count(struct row *row)
{
	return either(either(row_count(row, SACCT_N_NODES), row_count(row, SACCT_ALLOC_NODES)),
		      sacct_resource(row, SACCT_ALLOC_TRES, "node"));
}

double sacct_cpu_count(struct row *row)
{
	return either(either(row_count(row, SACCT_ALLOC_CPUS), row_count(row, SACCT_N_CPUS)),
		      either(sacct_resource(row, SACCT_ALLOC_TRES, "cpu"),
			     row_count(row, SACCT_REQ_CPUS)));
}

/* ReqMem is for each node or CPU where it ends in n or c. Since Slurm 21.08 it is for the job. */
double sacct_requested_node_bytes(struct row *row, double nodes, double cpus)
{
	double whole = either(sacct_resource(row, SACCT_ALLOC_TRES, "mem"),
			      sacct_resource(row, SACCT_REQ_TRES, "mem"));

	if (whole / nodes > 0 || !row->cells[SACCT_REQ_MEM])
		return whole / nodes;

	AUTO_FREE char *text = alloc_string(row->cells[SACCT_REQ_MEM]);
	char *last = text + strlen(text) - 1, scope = strchr("nNcC?", *last) ? *last : '\0';

	if (scope)
		*last = '\0';

	double bytes =
		row_checked(row, SACCT_REQ_MEM, quantity_bytes(text, MIB), "4000M, 4Gn or 500Mc");

	if (bytes >= PER_CPU_FLAG_BYTES)
		return (bytes - PER_CPU_FLAG_BYTES) * cpus / nodes;
	if (scope == 'c' || scope == 'C')
		return bytes * cpus / nodes;
	return scope ? bytes : bytes / nodes;
}

double sacct_time_limit_s(struct row *row)
{
	int column = row->cells[SACCT_TIME_LIMIT] ? SACCT_TIME_LIMIT : SACCT_TIME_LIMIT_RAW;

	return sacct_cell_is_in(row, column, NAME_LIST("UNLIMITED", "Partition_Limit", "INVALID"))
		       ? NAN
		       : row_seconds(row, column, 60);
}

double sacct_exit_code(struct row *row)
{
	bool is_valid;
	double code = sacct_parse_exit_code(row->cells[SACCT_EXIT_CODE], &is_valid);

	return is_valid ? code : row_checked(row, SACCT_EXIT_CODE, NAN, "0:0");
}

double sacct_cpu_s(struct row *row)
{
	return either(row_seconds(row, SACCT_TOTAL_CPU, NAN),
		      row_seconds(row, SACCT_USER_CPU, NAN) +
			      row_seconds(row, SACCT_SYSTEM_CPU, NAN));
}

/* No process is that small, so the number has lost its unit, as in a truncated file. */
double sacct_task_peak_bytes(struct row *row)
{
	double bytes =
		either(row_bytes(row, SACCT_MAX_RSS), sacct_resource(row, SACCT_USAGE_MAX, "mem"))
			?: NAN;

	return bytes < SMALLEST_PEAK_BYTES
		       ? row_checked(row, SACCT_MAX_RSS, NAN, "1.5G, with its unit")
		       : bytes;
}
