#include "analysis/sections/tmpfs.h"

#include "base/peak.h"
#include "model/file_systems.h"

#define PAGE_BYTES 4096

/* A file that was only mapped is already in the peak of resident memory. */
static double bytes_held(const struct file_table *table, const struct file_row *row,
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

static double estimate_from_calls(const struct file_table *table)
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
			 bytes_held(table, row, &usage));
	}
	for (int node = 0; node <= profile->last_node; node++) {
		most_bytes = fmax(most_bytes, peak_find(&peaks[node]));
		peak_free(&peaks[node]);
	}
	return most_bytes;
}

double describe_tmpfs(const struct file_table *table, struct uncounted_bytes uncounted,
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
		out->memory.tmpfs_bytes = estimate_from_calls(table);
	fingerprint_explain(out, memory.tmpfs_bytes, reason);
	return out->memory.tmpfs_bytes;
}
