#include "store/summary.h"

#include <string.h>

#include "base/text.h"
#include "store/views/usage.h"

/* Takes a new number whenever a column or an axis changes. */
#define FACT "summary_2"
#define USAGE_FACT "usage_1"

const struct summary_column summary_columns[] = {
	{"path", "profile", true, NULL},
	{"program", "name", true, "program"},
	{"command", NULL, true, NULL},
	{"job_id", "job", true, "job.id"},
	{"user", NULL, true, "job.user"},
	{"node", NULL, true, NULL},
	{"runtime", NULL, true, NULL},
	{"image", NULL, true, NULL},
	{"started_at", "started", true, "started_at"},
	{"wall_s", "time", false, "wall_s"},
	{"exit_code", NULL, false, "exit_code"},
	{"state", NULL, true, NULL},
	{"mode", NULL, true, "mode"},
	{"bound", NULL, true, "bound"},
	{"cores_busy", "cores", false, "cpu.cores_busy"},
	{"ranks", NULL, false, "mpi.ranks"},
	{"peak_bytes", "memory", false, "memory.peak_bytes"},
	{"read_bytes", NULL, false, "io.read_bytes"},
	{"write_bytes", NULL, false, "io.write_bytes"},
	{"finding", NULL, true, NULL},
	{"finding_s", NULL, false, NULL},
	{"distance", NULL, false, NULL},
	{"class", NULL, false, NULL},
	{"traits", NULL, true, NULL},
	{"job_name", NULL, true, "job.name"},
	{"step", NULL, true, "job.step"},
	{"partition", NULL, true, "job.partition"},
	{"nodes", NULL, false, NULL},
};

const size_t summary_column_count = COUNT_OF(summary_columns);

static const json_t *first_of(const json_t *fingerprint, const char *key)
{
	return json_array_get(json_at(fingerprint, key), 0);
}

static const char *state_of(const json_t *fingerprint)
{
	double exit_code = json_number_at(fingerprint, "exit_code");

	if (json_text_at(fingerprint, "job.state"))
		return json_text_at(fingerprint, "job.state");
	if (exit_code > 0)
		return job_state_names[JOB_FAILED];
	/* A node's or a script's profile is not meant to have the rest of the job. */
	if (json_is_false(json_at(fingerprint, "complete")) &&
	    !(json_array_size(json_at(fingerprint, "gaps")) == 1 &&
	      text_is_in(json_text_at(fingerprint, "job.recorded"), NAME_LIST("node", "script")) &&
	      legacy_has_gap(fingerprint, NAME_LIST("one-node", "ranks-outside"))))
		return "incomplete";
	return exit_code == 0 ? job_state_names[JOB_COMPLETED] : NULL;
}

static void fill(json_t *row, const char *key, json_t *value)
{
	if (value && !json_is_null(value) && !json_object_get(row, key))
		json_object_set(row, key, value);
	json_decref(value);
}

static void copy(json_t *row, const char *key, const json_t *from, const char *source)
{
	fill(row, key, json_incref(json_at(from, source)));
}

struct summary summary_of(const json_t *fingerprint)
{
	const char *program = json_string_value(first_of(fingerprint, "command"));
	AUTO_FREE char *command = legacy_command(fingerprint);
	json_t *row = json_object();

	for (size_t i = 0; i < summary_column_count; i++)
		if (summary_columns[i].source)
			copy(row, summary_columns[i].key, fingerprint, summary_columns[i].source);
	copy(row, "program", fingerprint, "job.name");
	fill(row, "program", json_text(program ? basename(program) : NULL));
	fill(row, "command", json_text(program ? command : NULL));
	fill(row, "node", json_text(json_string_value(first_of(fingerprint, "nodes"))));
	copy(row, "runtime", first_of(fingerprint, "containers"), "runtime");
	copy(row, "image", first_of(fingerprint, "containers"), "image");
	fill(row, "state", json_text(state_of(fingerprint)));
	fill(row, "cores_busy",
	     json_figure(legacy_cpu_s(fingerprint) / json_number_at(fingerprint, "wall_s")));
	copy(row, "peak_bytes", fingerprint, "memory.node_peak_bytes");
	copy(row, "finding", first_of(fingerprint, "findings"), "id");
	copy(row, "finding_s", first_of(fingerprint, "findings"), "cost_s");
	fill(row, "nodes",
	     json_count(json_array_size(json_at(fingerprint, "nodes"))
				?: json_number_at(fingerprint, "job.nodes")));
	return (struct summary){row, signature_of(fingerprint)};
}

void summary_store(struct profile_writer *writer, const json_t *fingerprint)
{
	struct summary summary = summary_of(fingerprint);
	json_t *values = json_array();

	for (int i = 0; i < AXIS_COUNT; i++)
		json_array_append_new(values, json_figure(summary.signature.values[i]));

	AUTO_JSON json_t *both = json_pack("[o, o]", summary.row, values);
	AUTO_FREE char *text = json_dumps(both, JSON_COMPACT | JSON_REAL_PRECISION(11));
	AUTO_JSON json_t *usage = site_usage_of(fingerprint);
	AUTO_FREE char *usage_text = json_dumps(usage, JSON_COMPACT | JSON_REAL_PRECISION(11));

	profile_put_text(writer, FACT, text);
	profile_put_text(writer, USAGE_FACT, usage_text);
}

bool summary_fetch(const char *profile, struct summary *summary)
{
	AUTO_FREE char *text = profile_read_text(profile, FACT);
	AUTO_JSON json_t *both = text ? json_loads(text, 0, NULL) : NULL;
	const json_t *values = json_array_get(both, 1);

	if (!json_is_object(json_array_get(both, 0)) || json_array_size(values) != AXIS_COUNT)
		return false;
	summary->row = json_incref(json_array_get(both, 0));
	/* These are for a listing to add. */
	for (const char *const *key = NAME_LIST("distance", "class", "traits"); *key; key++)
		json_object_del(summary->row, *key);
	for (int i = 0; i < AXIS_COUNT; i++) {
		const json_t *value = json_array_get(values, i);

		summary->signature.values[i] =
			json_is_number(value) ? fmin(fmax(json_number_value(value), 0), 1) : NAN;
	}
	return true;
}

bool summary_fetch_usage(const char *profile, struct summary *summary)
{
	AUTO_FREE char *text = profile_read_text(profile, USAGE_FACT);

	return text && !json_object_set_new(summary->row, USAGE_KEY, json_loads(text, 0, NULL));
}
