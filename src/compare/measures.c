#include "compare/measures.h"

#include <string.h>

#include "analysis/findings/finding.h"
#include "base/text.h"
#include "base/units.h"
#include "model/legacy_keys.h"

static const struct {
	const char *key, *label;
	double trifle;
	int sense;
} figures[] = {
	{"wall_s", "run time", 0, 1},
	{"cpu.user_s", "user CPU time", 0, 1},
	{"cpu.system_s", "system CPU time", 0, 1},
	{"runtime.startup_s", "container start", 0, 1},
	{"cpu.cores_busy", "busy cores", 1, 0},
	{"cpu.vector_share", "vector share", 1, -1},
	{"memory.peak_bytes", "peak memory", 32 * MIB, 1},
	{"memory.task_peak_bytes", "a task's peak memory", 32 * MIB, 1},
	{"memory.major_faults", "major faults", 1e4, 1},
	{"mpi.time_share", "time in MPI", 1, 1},
	{"mpi.load_balance", "load balance", 1, -1},
	{"io.read_bytes", "bytes read", 16 * MIB, 1},
	{"io.write_bytes", "bytes written", 16 * MIB, 1},
	{"io.read_calls", "reads", 1e4, 1},
	{"io.write_calls", "writes", 1e4, 1},
	{"io.opens", "opens", 1e3, 1},
	{"io.metadata_calls", "metadata calls", 1e4, 1},
	{"io.failed_calls", "failed file calls", 1e4, 1},
	{"io.syncs", "syncs", 100, 1},
	{"files.count", "files", 1e3, 0},
	{"block_io.read_bytes", "read from storage", 256 * MIB, 1},
	{"network.sent_bytes", "bytes sent", 16 * MIB, 1},
	{"network.received_bytes", "bytes received", 16 * MIB, 1},
	{"processes", "processes", 20, 0},
	{"threads", "threads", 20, 0},
	{"energy.job_estimate_j", "energy", 1, 1},
};

/* The names of the columns of `whorl list`. */
static const struct {
	const char *name, *key;
} aliases[] = {
	{"time", "wall_s"},
	{"cores", "cpu.cores_busy"},
	{"cores_busy", "cpu.cores_busy"},
	{"ranks", "mpi.ranks"},
	{"memory", "memory.peak_bytes"},
	{"peak_bytes", "memory.peak_bytes"},
	{"read_bytes", "io.read_bytes"},
	{"write_bytes", "io.write_bytes"},
};

void measures_init(measure_list *measures)
{
	for (size_t i = 0; i < COUNT_OF(figures); i++)
		array_push(measures, {alloc_string(figures[i].key), figures[i].label,
				      unit_of_key(figures[i].key), PART_COUNT, figures[i].trifle,
				      figures[i].sense});
	for (int part = 0; part < PART_COUNT; part++)
		array_push(measures, {alloc_printf("time.%s_s", part_names[part]), part_names[part],
				      UNIT_OF_SECONDS, part, 0, 1});
}

static const char *nearest_key(const measure_list *measures, const char *key)
{
	const char *nearest = legacy_nearest(&legacy_schema, key);

	array_each (measure, measures)
		if (text_distance(key, measure->key) <= text_distance(key, nearest))
			nearest = measure->key;
	return nearest;
}

int measures_obtain(measure_list *measures, const char *key, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		if (!strcmp(key, aliases[i].name))
			key = aliases[i].key;
	array_each (measure, measures)
		if (!strcmp(measure->key, key))
			return measure - measures->items;

	const struct legacy_key *known = legacy_find(&legacy_schema, key);

	if (!known || strchr(key, '[') || (known->type != KEY_FIGURE && known->type != KEY_SHARE)) {
		error_set(error, "'%s' is not a figure of a run", key);
		error_remedy(error, "Did you mean %s?",
			     known ? "wall_s" : nearest_key(measures, key));
		return -1;
	}
	array_push(measures, {alloc_string(key), known->path, unit_of_key(key), PART_COUNT,
			      unit_of_key(key) != UNIT_OF_SECONDS, 0});
	return measures->count - 1;
}

/* A serial stretch is a small part of the threads' time, and the timeline gives it its due. */
double measure_value(const struct compared_measure *measure, const json_t *fingerprint)
{
	if (measure->part == PART_COUNT)
		return json_number_at(fingerprint, measure->key);

	AUTO_FREE char *key = alloc_printf("budget.%s", part_names[measure->part]);

	return json_array_size(json_at(fingerprint, "timeline"))
		       ? finding_part_s(fingerprint, key)
		       : finding_wall_s(fingerprint, json_number_at(fingerprint, key));
}

void measures_free(measure_list *measures)
{
	array_each (measure, measures)
		free(measure->key);
	array_free(measures);
}
