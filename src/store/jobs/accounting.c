#include "store/jobs/accounting.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "store/layout.h"

#include "model/schema/define.h"

#include "store/jobs/accounting.def"

struct record_visit {
	job_record_visitor *visit;
	void *context;
};

static void visit_record(const struct sacct_job *job, void *context)
{
	const struct record_visit *visit = context;
	struct job_record record;
	const struct job_record borrowed = {
		.cluster = (char *)job->cluster,
		.raw_id = (char *)job->raw_id,
		.id = (char *)job->id,
		.name = (char *)job->name,
		.user = (char *)job->user,
		.account = (char *)job->account,
		.partition = (char *)job->partition,
		.qos = (char *)job->qos,
		.node_list = (char *)job->node_list,
		.state = (char *)job->state,
		.has_step_out_of_memory = flag_of(job->has_step_out_of_memory),
		.exit_code = job->exit_code,
		.start_s = job->start_s,
		.end_s = job->end_s,
		.wall_s = job->wall_s,
		.time_limit_s = job->time_limit_s,
		.nodes = job->nodes,
		.cpus = job->cpus,
		.node_bytes = job->node_bytes,
		.steps = job->steps,
		.cpu_s = job->cpu_s,
		.peak_bytes = job->peak_bytes,
	};

	schema_copy(job_record_schema(), &record, &borrowed);
	schema_normalize(job_record_schema(), &record);
	visit->visit(&record, visit->context);
	schema_clear(job_record_schema(), &record);
}

bool job_records_each(const struct sacct_query *query, job_record_visitor *visit, void *context,
		      struct error *error)
{
	return sacct_each_job(query, visit_record, &(struct record_visit){visit, context}, error);
}

uid_t job_records_visible_user(const char *folder)
{
	struct stat status;
	bool owns_store =
		!stat(folder, &status) && layout_is_shared(&status) && status.st_uid == geteuid();

	return !geteuid() || owns_store ? EVERY_USER : geteuid();
}

/* WHORL_PROFILES may go on with a folder for each user or job. */
static bool is_configured_store(const struct stat *status)
{
	AUTO_FREE char *path = alloc_string(getenv("WHORL_PROFILES") ?: "");
	char *pattern = strchr(path, '%');
	struct stat configured;

	while (pattern && pattern > path && pattern[-1] != '/')
		pattern--;
	if (pattern)
		*pattern = '\0';
	return *path == '/' && !stat(path, &configured) && configured.st_dev == status->st_dev &&
	       configured.st_ino == status->st_ino;
}

bool job_records_belong_in(const char *folder, bool has_profiles, bool has_joined_job)
{
	struct stat status;

	if (stat(folder, &status) || !S_ISDIR(status.st_mode))
		return false;
	return is_configured_store(&status) ||
	       (layout_is_shared(&status) && (has_joined_job || !has_profiles));
}
