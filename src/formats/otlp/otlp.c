/* OTLP/JSON, to a file or to an endpoint. */
#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/units.h"
#include "formats/exporter.h"
#include "formats/otlp/post.h"
#include "formats/otlp/settings.h"
#include "formats/otlp/walk.h"

#define JOB_ID_KEY "whorl.job.id"

/* Uses only what is known at the job's start, so a running job and a copy get the same id. */
static uint64_t hash_job(const struct span_tree *tree, uint64_t seed)
{
	const struct profile *profile = tree->profile;
	const struct words *command = profile_words(profile, "command");
	const char *node = profile_text(profile, "node") ?: "";
	uint64_t hash = hash_name(hash_number(seed, tree->started_ns), node, strlen(node));

	if (command)
		hash = hash_name(hash, command->bytes, command->size);
	return hash_number(hash, profile->processes.count ? profile->processes.items[0].pid : 0)
		       ?: 1;
}

static const char *architecture(const struct profile *profile)
{
	const char *name = profile_text(profile, "architecture");

	if (name && !strcmp(name, "x86_64"))
		return "amd64";
	return name && !strcmp(name, "aarch64") ? "arm64" : name;
}

static json_t *resource_of(const struct profile *profile, const uint64_t job_id[2])
{
	const char *batch_id = NULL;

	array_each (process, &profile->processes)
		batch_id = batch_id ?: words_variable(&process->environment, "SLURM_JOB_ID");

	json_t *resource = json_pack("{s:s, s:o, s:o, s:s, s:o}", "service.name", "whorl",
				     "host.name", json_text(profile_text(profile, "node")),
				     "host.arch", json_text(architecture(profile)), "os.type",
				     "linux", "whorl.slurm.job_id", json_text(batch_id));

	otlp_add_given_attributes(resource);
	json_object_set_new(resource, JOB_ID_KEY,
			    json_sprintf("%016" PRIx64 "%016" PRIx64, job_id[0], job_id[1]));
	return resource;
}

static void start_spans(struct span_writer *writer, const struct span_tree *tree, bool with_calls)
{
	writer->job_id[0] = hash_job(tree, 1);
	writer->job_id[1] = hash_job(tree, writer->job_id[0]);
	writer->variant = with_calls;
	writer->started_ns = tree->started_ns;
	writer->resource = resource_of(tree->profile, writer->job_id);
	span_writer_open(writer);
}

static bool write_line(const char *json, size_t size, void *stream)
{
	fwrite(json, 1, size, stream);
	return putc('\n', stream) != EOF && !ferror(stream);
}

static bool otlp_write(struct span_tree *tree, bool with_calls, FILE *stream, struct error *error)
{
	CLEANUP(span_writer_close)
	struct span_writer writer = {.deliver = write_line, .context = stream};

	start_spans(&writer, tree, with_calls);
	return otlp_walk(tree, with_calls, &writer, error);
}

struct sending {
	struct otlp_endpoint *endpoint;
	struct error *error;
};

static bool send_request(const char *json, size_t size, void *context)
{
	struct sending *sending = context;

	return otlp_post(sending->endpoint, json, size, sending->error);
}

static bool otlp_send(struct span_tree *tree, bool with_calls, const char *url, struct error *error)
{
	CLEANUP(endpoint_close) struct otlp_endpoint endpoint;
	struct sending sending = {&endpoint, error};
	CLEANUP(span_writer_close)
	struct span_writer writer = {.deliver = send_request, .context = &sending};

	if (!endpoint_open(&endpoint, OTLP_TRACES, url, error))
		return false;
	start_spans(&writer, tree, with_calls);

	bool is_whole = otlp_walk(tree, with_calls, &writer, error) && !writer.has_failed;

	if (!is_whole && endpoint.rejected)
		return error_wrap(error,
				  "after %" PRId64 " spans, of which %" PRId64 " were rejected",
				  writer.delivered, endpoint.rejected);
	if (!is_whole)
		return writer.delivered &&
		       error_wrap(error, "after %" PRId64 " spans", writer.delivered);
	if (endpoint.rejected) {
		error_set(error, "%s rejected %" PRId64 " of %" PRId64 " spans of job %s",
			  endpoint.safe_url, endpoint.rejected, writer.delivered,
			  json_string_value(json_object_get(writer.resource, JOB_ID_KEY)));
		return error_remedy(error,
				    "See the receiver's log for the limit that they exceeded. "
				    "Raise it and export again, or write a file with -o.");
	}
	fprintf(stderr,
		"Sent %" PRId64 " span%s in %" PRIu32 " trace%s to %s\nThe job's trace is %s\n",
		writer.delivered, PLURAL(writer.delivered), writer.trace, PLURAL(writer.trace),
		endpoint.safe_url, json_string_value(json_object_get(writer.resource, JOB_ID_KEY)));
	return true;
}

static bool environment_has_url(void)
{
	return otlp_setting(OTLP_TRACES, "ENDPOINT").value;
}

const struct exporter otlp_exporter = {
	.name = "otlp",
	.write = otlp_write,
	.send = otlp_send,
	.environment_has_url = environment_has_url,
};
