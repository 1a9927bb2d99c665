#include "store/live/running_summary.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "model/schema/reader.h"
#include "model/schema/writer.h"

#define MAX_FILE_BYTES (1 << 20)
/* No recorder promises more, and the file may come from anyone. */
#define MAX_LIFE_S 86400

static bool is_running(const struct run_summary *run)
{
	return text_is_in(run->row.state, NAME_LIST(job_state_names[JOB_RUNNING]));
}

static bool decode(const char *path, const struct schema *schema, void *value, const json_t *json)
{
	struct error ignored;
	CLEANUP(schema_reader_free) struct schema_reader reader = {.file = path, .error = &ignored};

	return schema_read(&reader, schema, value, json);
}

struct run_summary *running_summary_read(const char *path, double *expires_s)
{
	AUTO_CLOSE int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (file < 0 || fstat(file, &status) || !S_ISREG(status.st_mode) ||
	    status.st_size > MAX_FILE_BYTES)
		return NULL;

	AUTO_FREE char *text = alloc_zeroed(status.st_size + 1, 1);
	AUTO_JSON json_t *json =
		read(file, text, status.st_size) > 0 ? json_loads(text, 0, NULL) : NULL;
	const json_t *row = json_object_get(json, "row"), *usage = json_object_get(json, "usage");
	CLEANUP(summary_free) struct run_summary *summary = alloc_zeroed(1, sizeof(*summary));

	summary->usage = alloc_zeroed(1, sizeof(*summary->usage));
	if (!row || !usage || !decode(path, run_row_schema(), &summary->row, row) ||
	    !decode(path, run_usage_schema(), summary->usage, usage))
		return NULL;
	summary->row.distance = summary->row.class = NAN;
	text_set(&summary->row.traits, NULL);
	text_set(&summary->row.path, NULL);
	text_set(&summary->row.state, job_state_names[JOB_RUNNING]);
	*expires_s = fmin(json_number_value(json_object_get(json, "expires_s")),
			  (double)status.st_mtime + MAX_LIFE_S);
	return TAKE(summary);
}

static bool are_equal(const char *a, const char *b)
{
	return !strcmp(a ?: "", b ?: "");
}

bool running_summary_is_replaced(const struct run_summary *run, const struct run_summary *by)
{
	const struct run_row *a = &run->row, *b = &by->row;

	return is_running(run) && !is_running(by) && are_equal(a->started_at, b->started_at) &&
	       are_equal(a->node, b->node) && are_equal(a->step, b->step) &&
	       are_equal(a->job_id, b->job_id) && are_equal(a->user, b->user) &&
	       are_equal(a->command, b->command);
}

char *running_summary_text(const struct fingerprint *fingerprint, double expires_s)
{
	AUTO_JSON json_t *json = json_pack("{s:I}", "expires_s", (json_int_t)expires_s);
	CLEANUP(summary_free)
	struct run_summary *summary = fingerprint ? summary_of(fingerprint, true) : NULL;

	if (summary) {
		text_set(&summary->row.state, job_state_names[JOB_RUNNING]);
		json_object_set_new(json, "row",
				    schema_to_sparse_json(run_row_schema(), &summary->row));
		json_object_set_new(json, "usage",
				    schema_to_json(run_usage_schema(), summary->usage));
	}
	return alloc_checked(json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(11)));
}
