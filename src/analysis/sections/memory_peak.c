#include "analysis/sections/memory_peak.h"

#include <sys/param.h>

#include "analysis/facts/queries.h"
#include "base/peak.h"
#include "base/units.h"
#include "model/file_systems.h"

#define NEVER_READ "the job was too short or too small for its memory to be measured"
/* The peak is called a lower bound if it may be too low by more than both of these. */
#define NOTABLE_SHORTFALL 0.05
#define SMALLEST_SHORTFALL_BYTES (4 * MIB)
/* A process that whorl forks starts with whorl's own high-water mark, which is below this. */
#define INHERITED_MARK_BYTES (32 * MIB)
#define PAGE_BYTES 4096

/* A file that was only mapped is already in the peak of resident memory. */
static double tmpfs_file_bytes(const struct file_table *table, const struct file_row *row,
			       const struct usage *usage)
{
	double read = usage->moved[OPERATION_READ].with[PATTERN_ANY].bytes;
	double written = usage->moved[OPERATION_WRITE].with[PATTERN_ANY].bytes;

	if (file_is_folded(table, row->name))
		return written;
	if (!read && !written)
		return 0;

	double size = fmax(usage->size.to, usage->ranges[OPERATION_WRITE].to);

	/* The holes of a sparse file take no room. */
	return ceil((written ? fmin(size, fmax(written, read)) : size) / PAGE_BYTES) * PAGE_BYTES;
}

static double estimate_tmpfs_bytes(const struct file_table *table)
{
	const struct profile *profile = table->profile;
	AUTO_FREE struct peak *peaks = alloc_zeroed(profile->last_node + 1, sizeof(*peaks));
	double most_bytes = 0;
	struct usage usage;

	array_each (row, &table->rows) {
		const struct profile_mount *mount = table->mounts[row->name];

		if (!mount || !file_system_is_memory(mount->type))
			continue;
		file_row_usage(table, row, &usage, NULL);
		/* A file that the job only read was there before the job started. */
		peak_add(&peaks[profile->processes
					.items[table->uses.items[row->first_use]->process - 1]
					.node],
			 usage.moved[OPERATION_WRITE].with[PATTERN_ANY].bytes ? usage.time.from : 0,
			 file_name(table, row->name)->is_deleted ? usage.time.to + 1.0 : INFINITY,
			 tmpfs_file_bytes(table, row, &usage));
	}
	for (int node = 0; node <= profile->last_node; node++) {
		most_bytes = fmax(most_bytes, peak_find(&peaks[node]));
		peak_free(&peaks[node]);
	}
	return most_bytes;
}

/* Files on tmpfs take memory. If their pages were not counted, the file calls give their sizes. */
static void describe_tmpfs(const struct file_table *table, struct uncounted_bytes uncounted,
			   struct fingerprint *out)
{
	double counted_bytes = profile_number(table->profile, "tmpfs_bytes");
	const char *reason = uncounted.files
				     ?: file_table_lost_calls(table)
					? "the records of some calls were lost"
					: NULL;

	if (counted_bytes >= 0)
		out->memory.tmpfs_bytes = round(counted_bytes);
	else if (!reason)
		out->memory.tmpfs_bytes = estimate_tmpfs_bytes(table);
	fingerprint_explain(out, memory.tmpfs_bytes, reason);
}

/* Polling /proc misses the end of every process. getrusage still has its size and its faults. */
static double missed_bytes(const struct profile *profile, double seen_bytes)
{
	double largest = profile_reading(profile, "rusage", "", "resident_bytes");
	double growth = largest > INHERITED_MARK_BYTES ? largest - seen_bytes : 0;
	double last_faults = profile_reading(profile, "rusage", "", "minor_faults") -
			     profile_number(profile, "accounted_faults");
	/* For a single process, the high-water mark is the whole answer. */
	bool is_single = profile->processes.count == 1 && growth < NOTABLE_SHORTFALL * seen_bytes;
	double last_bytes = is_single ? 0 : last_faults * profile_number(profile, "page_bytes");

	return has_probes(profile)
		       ? 0
		       : fmax(fmax(growth, last_bytes), profile_number(profile, "unseen_bytes"));
}

static void describe_charge(const struct profile *profile, double node_peak_bytes,
			    struct fingerprint *out)
{
	/* If the recorder did not count tmpfs pages, it left them among the uncertain bytes. */
	double estimated = isnan(profile_number(profile, "tmpfs_bytes"))
				   ? fmax(out->memory.tmpfs_bytes, 0)
				   : 0;
	double charged = node_peak_bytes + profile_number(profile, "beyond_peak_bytes") + estimated;
	double shortfall = fmax(profile_number(profile, "doubted_bytes") - estimated, 0) +
			   fmax(missed_bytes(profile, charged + out->memory.mapped_file_bytes), 0);
	bool is_bound = shortfall > fmax(NOTABLE_SHORTFALL * charged, SMALLEST_SHORTFALL_BYTES);

	if (isnan(charged))
		return;
	out->memory.charged_peak_bytes = round(charged);
	/* Short processes that ran one after another add up too, so the sum is capped. */
	out->memory.coinciding_peak_bytes =
		charged + MIN(charged, profile_number(profile, "coinciding_bytes"));
	out->memory.peak_is_lower_bound = flag_of(is_bound);
	out->memory.upper_bound_bytes = is_bound ? round(charged + shortfall) : NAN;
	fingerprint_explain(out, memory.upper_bound_bytes, "the peak is not a lower bound");
}

double describe_memory_peak(const struct file_table *files, struct uncounted_bytes uncounted,
			    double node_peak_bytes, struct fingerprint *out)
{
	const struct profile *profile = files->profile;

	describe_tmpfs(files, uncounted, out);
	out->memory.peak_bytes = memory_peak_bytes(profile);
	out->memory.mapped_file_bytes = profile_number(profile, "mapped_file_bytes");
	out->runtime.peak_bytes = profile_number(profile, "runtime_peak_bytes");
	describe_charge(profile, node_peak_bytes, out);

	const char *reason =
		isnan(out->memory.peak_bytes)
			? NEVER_READ
			: "the version of whorl that made this profile did not record it";

	fingerprint_explain(out, memory.peak_bytes, reason);
	fingerprint_explain(out, memory.node_peak_bytes, reason);
	fingerprint_explain(out, memory.mapped_file_bytes, reason);
	fingerprint_explain(out, memory.charged_peak_bytes, reason);
	fingerprint_explain(out, memory.coinciding_peak_bytes, reason);
	fingerprint_explain(out, memory.upper_bound_bytes, reason);
	fingerprint_explain(out, memory.peak_is_lower_bound, reason);
	fingerprint_explain(out, runtime.peak_bytes, reason);
	fingerprint_explain(out, memory.task_peak_bytes, "only an imported job has it");
	fingerprint_explain(out, memory.peak_is_upper_bound, "only an imported job has it");
	return fmax(out->memory.charged_peak_bytes, out->memory.upper_bound_bytes);
}
