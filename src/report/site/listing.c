#include "report/site/listing.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "report/site/site_files.h"

#define LONGEST_CELL 256
#define LONGEST_SENTENCES 1000
/* Older jobs keep the sentences of their worst finding only. */
#define JOBS_WITH_ALL_SENTENCES 5000
#define MOST_PATHS 10000

enum {
	RECORD_JOB = 'j',
	RECORD_EXTRAS = 'x',
};

char *listing_key(const struct job_row *job)
{
	const char *file = job->paths.count ? basename(*job->paths.items) : NULL;
	AUTO_FREE char *id = site_safe_name(job->id ?: "run");
	uint64_t stamp = site_stamp((uint64_t)fmin(fmax(job->attempt, 0), 1e9), job->started_at);

	stamp = site_stamp(site_stamp(stamp, job->cluster), job->id ?: file);
	return alloc_printf("%s-%010" PRIx64, id, stamp >> 24);
}

json_t *listing_folder(const char *user)
{
	AUTO_FREE char *name = site_safe_name(user ?: "");

	return json_string(name);
}

double listing_finding_cost(const struct job_row *job, const struct job_finding *finding)
{
	double hours = text_is_in(finding->id, NAME_LIST("hang", "out-of-memory")) ? job->core_hours
		       : text_is_in(finding->id, NAME_LIST("idle-cores"))
			       ? job->idle_core_hours
			       : finding->cost_s * job->cpus / HOUR_S;

	return isfinite(hours) ? hours : 0;
}

static bool is_column(const struct schema_key *key)
{
	return key->shape == SCHEMA_SINGLE &&
	       (key->type == SCHEMA_TEXT || key->type == SCHEMA_COUNT ||
		key->type == SCHEMA_NUMBER);
}

json_t *listing_columns(void)
{
	json_t *names = json_pack("[s, s]", "key", "findings");

	schema_each_key (key, job_row_schema())
		if (is_column(key))
			json_array_append_new(names, json_string(key->name));
	return names;
}

/* Building a million rows as Jansson's values would take several times as long. */
static void put_text(const char *bytes, size_t most, FILE *stream)
{
	if (!bytes) {
		fputs_unlocked("null", stream);
		return;
	}

	const char *rest = bytes;

	while (*rest && !(*rest & 0x80))
		rest++;

	AUTO_FREE char *valid = *rest ? text_valid(bytes) : NULL;
	const unsigned char *text = (const unsigned char *)(valid ?: bytes);

	putc_unlocked('"', stream);
	for (size_t length = 0; *text && (length < most || (*text & 0xc0) == 0x80); length++) {
		if (*text < ' ' || *text == '"' || *text == '\\')
			fprintf(stream, "\\u%04x", *text++);
		else
			putc_unlocked(*text++, stream);
	}
	fputs_unlocked(*text ? "…\"" : "\"", stream);
}

static void put_number(double value, FILE *stream)
{
	if (!isfinite(value))
		fputs_unlocked("null", stream);
	else if (fabs(value) < 1e15 && value == trunc(value))
		fprintf(stream, "%lld", (long long)value);
	else
		fprintf(stream, "%.6g", value);
}

static void put_finding(const struct job_row *job, const struct job_finding *finding,
			bool has_sentences, FILE *stream)
{
	putc_unlocked('[', stream);
	put_text(finding->id, LONGEST_CELL, stream);
	putc_unlocked(',', stream);
	put_number(listing_finding_cost(job, finding), stream);
	putc_unlocked(',', stream);
	put_number(finding->cost_s, stream);
	if (has_sentences) {
		putc_unlocked(',', stream);
		put_text(finding->summary, LONGEST_SENTENCES, stream);
		putc_unlocked(',', stream);
		put_text(finding->advice, LONGEST_SENTENCES, stream);
	}
	putc_unlocked(']', stream);
}

static void put_cells(const struct job_row *job, const char *job_key, size_t position, FILE *stream)
{
	fprintf(stream, "[\"%s\",[", job_key);
	for (size_t i = 0; i < job->findings.count && i < LISTING_MOST_FINDINGS; i++) {
		fputs_unlocked(i ? "," : "", stream);
		put_finding(job, &job->findings.items[i], !i || position < JOBS_WITH_ALL_SENTENCES,
			    stream);
	}
	putc_unlocked(']', stream);
	schema_each_key (key, job_row_schema()) {
		const void *member = (const char *)job + key->offset;

		if (!is_column(key))
			continue;
		putc_unlocked(',', stream);
		if (key->type == SCHEMA_TEXT)
			put_text(*(char *const *)member, LONGEST_CELL, stream);
		else
			put_number(*(const double *)member, stream);
	}
	putc_unlocked(']', stream);
}

static void put_field(const char *text, size_t most, FILE *stream)
{
	fwrite_unlocked(text ?: "", 1, strnlen(text ?: "", most), stream);
	putc_unlocked('\0', stream);
}

void listing_write_job(const struct job_row *job, size_t position, FILE *stream)
{
	AUTO_FREE char *key = listing_key(job);
	double waste = fmax(fmax(job->idle_core_hours, job->finding_s * job->cpus / HOUR_S), 0);

	putc_unlocked(RECORD_JOB, stream);
	fwrite_unlocked(&waste, sizeof(waste), 1, stream);
	put_field(key, SIZE_MAX, stream);
	put_field(job->id, LONGEST_CELL, stream);
	put_field(job->state, LONGEST_CELL, stream);
	put_field(job->name ?: job->program, LONGEST_CELL, stream);
	put_cells(job, key, position, stream);
	putc_unlocked('\0', stream);
	if (!text_is_in(job->state, NAME_LIST(job_state_names[JOB_RUNNING])) &&
	    job->paths.count <= MOST_PATHS)
		array_each (path, &job->paths)
			if (*path && **path)
				put_field(*path, SIZE_MAX, stream);
	putc_unlocked('\0', stream);
}

void listing_write_extras(const json_t *extras, FILE *stream)
{
	putc_unlocked(RECORD_EXTRAS, stream);
	json_dumpf(extras, stream, JSON_COMPACT);
	putc_unlocked('\0', stream);
}

static const char *take_field(const char **rest)
{
	const char *field = *rest;

	*rest += strlen(field) + 1;
	return field;
}

void listing_parse(struct job_listing *listing)
{
	const char *rest = listing->bytes.items;

	while (rest && rest < listing->bytes.items + listing->bytes.count) {
		if (*rest++ == RECORD_EXTRAS) {
			listing->extras = take_field(&rest);
			continue;
		}

		struct listed_job *job = array_push(&listing->jobs, {0});

		memcpy(&job->waste, rest, sizeof(job->waste));
		rest += sizeof(job->waste);
		job->key = take_field(&rest);
		job->id = take_field(&rest);
		job->state = take_field(&rest);
		job->name = take_field(&rest);
		job->cells = take_field(&rest);
		job->paths = rest;
		while (*take_field(&rest))
			continue;
	}
}

void listing_free(struct job_listing *listing)
{
	array_free(&listing->bytes);
	array_free(&listing->jobs);
}
