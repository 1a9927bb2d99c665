#include "compare/measures.h"

#include <string.h>

#include "base/text.h"
#include "model/schema/path.h"

#define MEMBER(key) #key, offsetof(struct fingerprint, key)

static const struct {
	const char *key;
	size_t offset;
	const char *label;
	double floor;
	int worse_direction;
} figures[] = {
	{MEMBER(wall_s), "run time", 0, 1},
	{MEMBER(cpu.user_s), "user CPU time", 0, 1},
	{MEMBER(cpu.system_s), "system CPU time", 0, 1},
	{MEMBER(runtime.startup_s), "container start", 0, 1},
	{MEMBER(cpu.cores_busy), "busy cores", 1, 0},
	{MEMBER(cpu.vector_share), "vector share", 1, -1},
	{MEMBER(memory.peak_bytes), "peak memory", 32 * MIB, 1},
	{MEMBER(memory.task_peak_bytes), "a task's peak memory", 32 * MIB, 1},
	{MEMBER(memory.major_faults), "major faults", 1e4, 1},
	{MEMBER(mpi.time_share), "time in MPI", 1, 1},
	{MEMBER(mpi.load_balance), "load balance", 1, -1},
	{MEMBER(io.read_bytes), "bytes read", 16 * MIB, 1},
	{MEMBER(io.write_bytes), "bytes written", 16 * MIB, 1},
	{MEMBER(io.read_calls), "reads", 1e4, 1},
	{MEMBER(io.write_calls), "writes", 1e4, 1},
	{MEMBER(io.opens), "opens", 1e3, 1},
	{MEMBER(io.metadata_calls), "metadata calls", 1e4, 1},
	{MEMBER(io.failed_calls), "failed file calls", 1e4, 1},
	{MEMBER(io.syncs), "syncs", 100, 1},
	{MEMBER(files.count), "files", 1e3, 0},
	{MEMBER(block_io.read_bytes), "read from storage", 256 * MIB, 1},
	{MEMBER(network.sent_bytes), "bytes sent", 16 * MIB, 1},
	{MEMBER(network.received_bytes), "bytes received", 16 * MIB, 1},
	{MEMBER(processes), "processes", 20, 0},
	{MEMBER(threads), "threads", 20, 0},
	{MEMBER(energy.job_estimate_j), "energy", 1, 1},
};

/* --fail-if also accepts the column names of `whorl list`. */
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
				      unit_of_key(figures[i].key), figures[i].offset, PART_COUNT,
				      figures[i].floor, figures[i].worse_direction});
	for (int part = 0; part < PART_COUNT; part++)
		array_push(measures, {alloc_printf("time.%s_s", part_names[part]), part_names[part],
				      UNIT_OF_SECONDS, .part = part, .worse_direction = 1});
}

static void refuse_key(const measure_list *measures, const char *key, struct error *error)
{
	AUTO_FREE char *in_fingerprint = schema_nearest(fingerprint_schema(), key);
	const char *nearest = in_fingerprint;

	array_each (measure, measures)
		if (text_distance(key, measure->key) <= text_distance(key, nearest))
			nearest = measure->key;
	error_set(error, "'%s' is not a numeric key of a fingerprint", key);
	error_remedy(error, "Did you mean %s?", strcmp(nearest, key) ? nearest : "wall_s");
}

int measures_obtain(measure_list *measures, const char *key, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		if (!strcmp(key, aliases[i].name))
			key = aliases[i].key;
	array_each (measure, measures)
		if (!strcmp(measure->key, key))
			return measure - measures->items;

	struct schema_place place = schema_find(fingerprint_schema(), key);

	if (!place.key || place.key->shape != SCHEMA_SINGLE ||
	    (place.type != SCHEMA_NUMBER && place.type != SCHEMA_COUNT &&
	     place.type != SCHEMA_SHARE)) {
		refuse_key(measures, key, error);
		return -1;
	}

	char *copy = alloc_string(key);
	enum unit unit = unit_of_key(key);

	array_push(measures,
		   {copy, copy, unit, place.offset, PART_COUNT, .floor = unit != UNIT_OF_SECONDS});
	return measures->count - 1;
}

double measure_value(const struct compared_measure *measure, const struct fingerprint *fingerprint)
{
	if (measure->part == PART_COUNT)
		return *(const double *)((const char *)fingerprint + measure->offset);
	/* Shares of thread time understate a serial phase, so the timeline is preferred. */
	return fingerprint->timeline.count ? fingerprint_part_s(fingerprint, measure->part)
					   : fingerprint->budget[measure->part] *
						     fingerprint_application_s(fingerprint);
}

void measures_free(measure_list *measures)
{
	array_each (measure, measures)
		free(measure->key);
	array_free(measures);
}
