#include "service/daemon/metrics_table.h"

#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "host/mounts.h"

#define JOBS_PER_USER 64
#define MOUNTS_PER_JOB 8
#define ID_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-+[]"

struct metrics_table *metrics_table_new(void)
{
	struct metrics_table *table = mmap(NULL, sizeof(*table), PROT_READ | PROT_WRITE,
					   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (table == MAP_FAILED)
		return NULL;
	table->since_unix_ns = clock_read_ns(CLOCK_REALTIME);
	table->mount_count = 1;
	strcpy(table->mounts[OTHER_ROW].point, "other");
	strcpy(table->mounts[OTHER_ROW].type, "other");
	return table;
}

static bool is_better_spare(const struct metrics_row *job, const struct metrics_row *spare)
{
	return !job->recordings && (!spare || job->idle_since_ns < spare->idle_since_ns);
}

/*
 * Reuses the row of the job that ended first. A user at their limit gets only one of their own
 * rows.
 */
static struct metrics_row *obtain_job_row(struct metrics_table *table, uid_t user,
					  const char *job_id)
{
	struct metrics_row *spare = NULL, *own_spare = NULL;
	int own = 0;

	for (struct metrics_row *job = table->jobs + 1; job < table->jobs + JOB_ROWS; job++) {
		bool is_own = job->changes && job->user == user;

		if (is_own && !strcmp(job->job_id, job_id))
			return job;
		own += is_own;
		spare = is_better_spare(job, spare) ? job : spare;
		own_spare = is_own && is_better_spare(job, own_spare) ? job : own_spare;
	}
	if (own >= JOBS_PER_USER)
		spare = own_spare;
	if (!spare)
		return &table->jobs[OTHER_ROW];
	spare->changes++;
	memset(&spare->user, 0, sizeof(*spare) - offsetof(struct metrics_row, user));
	spare->user = user;
	snprintf(spare->job_id, sizeof(spare->job_id), "%s", job_id);
	spare->since_unix_ns = clock_read_ns(CLOCK_REALTIME);
	spare->changes++;
	return spare;
}

/* Labels come from the daemon's own mount table, so a user cannot invent any. */
static bool fill_next_mount_row(struct metrics_table *table, uint64_t device)
{
	CLEANUP(mount_table_free)
	struct mount_table mounts = mount_table_parse(file_text("/proc/self/mountinfo"));
	struct mount_row *mount = &table->mounts[table->mount_count];
	const struct mount_entry *best = NULL;

	array_each (entry, &mounts.entries)
		if (entry->device == device && (!best || strlen(entry->root) < strlen(best->root)))
			best = entry;
	if (!best)
		return false;
	mount->device = device;
	snprintf(mount->point, sizeof(mount->point), "%s", best->point);
	snprintf(mount->type, sizeof(mount->type), "%s", best->type);
	return true;
}

/* An automounted file system gets another device each time, and keeps its row. */
static unsigned obtain_mount_row(struct metrics_table *table, uint64_t device)
{
	unsigned count = table->mount_count;

	for (unsigned slot = 1; slot < count; slot++)
		if (table->mounts[slot].device == device)
			return slot;
	if (!device || count == MOUNT_ROWS || !fill_next_mount_row(table, device))
		return OTHER_ROW;
	for (unsigned slot = 1; slot < count; slot++) {
		if (!strcmp(table->mounts[slot].point, table->mounts[count].point)) {
			table->mounts[slot].device = device;
			return slot;
		}
	}
	return table->mount_count++;
}

static uint64_t advance(__u64 *last, uint64_t total)
{
	uint64_t gain = total > *last ? total - *last : 0;

	*last += gain;
	return gain;
}

static void update_mount(struct metrics_table *table, struct metrics_entry *entry, int index,
			 const struct mount_meters *now)
{
	struct mount_meters *last = &entry->last.mounts[index];
	struct metrics_row *job = entry->job;

	if (!memcmp(now->values, last->values, sizeof(now->values)))
		return;
	if (last->device != now->device)
		entry->slots[index] = obtain_mount_row(table, last->device = now->device);

	unsigned slot = entry->slots[index];
	unsigned own = job->used_mounts >> slot & 1 ||
				       __builtin_popcount(job->used_mounts) < MOUNTS_PER_JOB
			       ? slot
			       : OTHER_ROW;

	job->used_mounts |= 1U << own;
	for (int meter = 0; meter < MOUNT_METERS; meter++) {
		uint64_t gain = advance(&last->values[meter], now->values[meter]);

		job->mounts[own][meter] += gain;
		table->mounts[slot].values[meter] += gain;
	}
}

void metrics_table_update(struct metrics_table *table, struct metrics_entry *entry, uid_t user,
			  const struct meters *meters)
{
	if (!entry->job) {
		AUTO_FREE char *id = alloc_copy(meters->job_id, sizeof(meters->job_id) - 1);

		entry->job = obtain_job_row(table, user,
					    !*id			    ? "none"
					    : id[strspn(id, ID_CHARACTERS)] ? "other"
									    : id);
		entry->job->recordings++;
	}

	struct metrics_row *job = entry->job;
	__u64 *last = entry->last.values;

	job->known |=
		meters->known &
		(job == &table->jobs[OTHER_ROW] ? (1U << METER_REQUESTED_CPUS) - 1 : UINT64_MAX);
	for (int meter = 0; meter < METER_MEMORY_BYTES; meter++)
		job->values[meter] += advance(&last[meter], meters->values[meter]);
	for (int meter = METER_MEMORY_BYTES; meter < METER_REQUESTED_CPUS; meter++) {
		job->values[meter] += meters->values[meter] - last[meter];
		last[meter] = meters->values[meter];
	}
	for (int meter = METER_REQUESTED_CPUS; meter < JOB_METERS; meter++)
		job->values[meter] = meters->values[meter] > job->values[meter]
					     ? meters->values[meter]
					     : job->values[meter];
	for (int index = 0; index < METERED_MOUNTS; index++)
		update_mount(table, entry, index, &meters->mounts[index]);
}

void metrics_table_leave(struct metrics_entry *entry)
{
	struct metrics_row *job = TAKE(entry->job);

	if (!job)
		return;
	for (int meter = METER_MEMORY_BYTES; meter < METER_REQUESTED_CPUS; meter++)
		job->values[meter] -= entry->last.values[meter];
	job->idle_since_ns = clock_now_ns();
	if (!--job->recordings)
		job->values[METER_REQUESTED_CPUS] = job->values[METER_REQUESTED_BYTES] = 0;
}
