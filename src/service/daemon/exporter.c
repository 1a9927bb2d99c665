#include "service/daemon/exporter.h"

#include <pwd.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"

#define ACCOUNT_TEXT_BYTES 4096

static const struct metric recordings_metric = {"recordings", "Recordings that the daemon serves.",
						1};
static const struct metric begun_metric = {"recordings_begun_total",
					   "Recordings that it has begun.", 1};
static const struct metric refused_metric = {"refusals_total",
					     "Recordings and requests that it has refused.", 1};
static const struct metric queued_metric = {"queued_bytes",
					    "Records that wait for their recorders.", 1};

static char *name_of(uid_t user)
{
	char text[ACCOUNT_TEXT_BYTES];
	struct passwd entry, *found = NULL;

	getpwuid_r(user, &entry, text, sizeof(text), &found);
	return found ? alloc_string(found->pw_name) : alloc_printf("%u", user);
}

/* Without a user, the figures are the whole node's. */
static void add_mount(struct metric_set *set, const char *user, const char *job_id,
		      const struct mount_row *mount, const uint64_t *values, int64_t since_ns)
{
	AUTO_FREE char *point = text_reversible(mount->point), *type = text_reversible(mount->type);
	const char *const *labels = user ? METRIC_LABELS("user", user, "job_id", job_id, "mount",
							 point, "fs_type", type)
					 : METRIC_LABELS("mount", point, "fs_type", type);

	for (int meter = 0; meter < MOUNT_METERS; meter++)
		metrics_add(set, user ? "job_mount" : "mount", &mount_metrics[meter], labels,
			    values[meter], since_ns);
}

static void add_job(struct metric_set *set, const struct metrics_table *table,
		    const struct metrics_row *shared)
{
	uint32_t changes = shared->changes;
	struct metrics_row job;

	memcpy(&job, shared, sizeof(job));
	atomic_thread_fence(memory_order_acquire);
	if (changes % 2 || changes != shared->changes || !job.known ||
	    (!job.recordings && clock_now_ns() > job.idle_since_ns + JOB_ROW_LINGER_NS))
		return;

	bool is_other = shared == &table->jobs[OTHER_ROW];
	AUTO_FREE char *user = is_other ? alloc_string("") : name_of(job.user);
	const char *job_id = is_other ? "other" : job.job_id;
	int64_t since_ns = is_other ? table->since_unix_ns : job.since_unix_ns;

	for (int meter = 0; meter < JOB_METERS; meter++)
		if (job.known >> meter & 1)
			metrics_add(set, "job", &job_metrics[meter],
				    METRIC_LABELS("user", user, "job_id", job_id),
				    job.values[meter], since_ns);
	for (unsigned slot = 0; slot < MOUNT_ROWS; slot++)
		if (job.used_mounts >> slot & 1)
			add_mount(set, user, job_id, &table->mounts[slot], job.mounts[slot],
				  since_ns);
}

void exporter_add_metrics(const struct metrics_table *table, struct metric_set *set)
{
	int64_t since_ns = table->since_unix_ns;

	metrics_add(set, "daemon", &recordings_metric, NULL, table->recordings, since_ns);
	metrics_add(set, "daemon", &begun_metric, NULL, table->begun, since_ns);
	metrics_add(set, "daemon", &refused_metric, NULL, table->refused, since_ns);
	metrics_add(set, "daemon", &queued_metric, NULL, table->queued_bytes, since_ns);
	for (unsigned slot = 0; slot < table->mount_count; slot++)
		add_mount(set, NULL, NULL, &table->mounts[slot], table->mounts[slot].values,
			  since_ns);
	for (const struct metrics_row *job = table->jobs; job < table->jobs + JOB_ROWS; job++)
		add_job(set, table, job);
}
