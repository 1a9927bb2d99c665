/* Files on tmpfs are memory. Where their pages were not counted, the calls tell their sizes. */
#include "analysis/study.h"
#include "base/peak.h"
#include "base/text.h"
#include "model/file_systems.h"

#define PAGE_BYTES 4096

/* One that was only mapped is in the resident peak already. */
static double bytes_held(const struct file_table *table, const struct file_row *row,
			 const struct usage *usage)
{
	double read = usage->moved[OPERATION_READ].with[TRAIT_ANY].bytes;
	double written = usage->moved[OPERATION_WRITE].with[TRAIT_ANY].bytes;

	if (file_is_folded(table, row->name))
		return written;
	if (!read && !written)
		return 0;

	double size = fmax(usage->size.to, usage->ranges[OPERATION_WRITE].to);

	/* The holes of a sparse file take no room. */
	return ceil((written ? fmin(size, fmax(written, read)) : size) / PAGE_BYTES) * PAGE_BYTES;
}

static void estimate_from_calls(struct study *study)
{
	const struct file_table *table = &study->files;
	const char *reason = file_table_absence(study->profile) ?: without_file_bytes(study);
	const struct profile *profile = study->profile;
	AUTO_FREE struct peak *peaks = alloc_zeroed(profile->last_node + 1, sizeof(*peaks));
	double most_bytes = 0;
	struct usage usage;
	uint64_t failed_calls;

	if (!reason && file_table_remainder(table, &usage, &failed_calls))
		reason = "the records of some calls were lost";
	legacy_explain(study->fingerprint, "memory.tmpfs_bytes", reason);
	if (reason)
		return;
	array_each (row, &table->rows) {
		const struct profile_mount *mount = table->mounts[row->name];

		if (!mount || !file_system_is_memory(mount->type))
			continue;
		file_row_usage(table, row, &usage, NULL);
		/* What the job only read was there before it. */
		peak_add(&peaks[profile->processes
					.items[table->uses.items[row->first_use]->process - 1]
					.node],
			 usage.moved[OPERATION_WRITE].with[TRAIT_ANY].bytes ? usage.time.from : 0,
			 file_name(table, row->name)->is_deleted ? usage.time.to + 1.0 : INFINITY,
			 bytes_held(table, row, &usage));
	}
	for (int node = 0; node <= profile->last_node; node++) {
		most_bytes = fmax(most_bytes, peak_find(&peaks[node]));
		peak_free(&peaks[node]);
	}
	legacy_set(study->fingerprint, "memory.tmpfs_bytes", json_count(most_bytes));
}

void describe_tmpfs(struct study *study)
{
	double counted_bytes = profile_number(study->profile, "tmpfs_bytes");

	if (counted_bytes >= 0)
		legacy_set(study->fingerprint, "memory.tmpfs_bytes", json_count(counted_bytes));
	else
		estimate_from_calls(study);
}
