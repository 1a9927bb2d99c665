#include "store/jobs/index/source.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "store/layout.h"
#include "store/live/running_summary.h"

#define ABOVE_ALL_IDS (1LL << 52)

int64_t source_number(const char *key)
{
	long long number = layout_job_number(key);

	if (number >= 0 && number < ABOVE_ALL_IDS)
		return number;
	return ABOVE_ALL_IDS + (int64_t)(hash_name(0, key, strlen(key)) % ABOVE_ALL_IDS);
}

/* Takes over the key. */
static struct index_source *add(source_list *sources, char *key, enum source_kind kind)
{
	return array_push(sources, {source_number(key), key, .kind = kind});
}

struct index_source *sources_add_run(source_list *sources, const struct run_summary *run)
{
	struct index_source *source = add(sources, job_key_of_run(run), SOURCE_RUN);

	packed_write(&source->bytes, run_row_schema(), &run->row);
	packed_write(&source->bytes, run_usage_schema(), run->usage);
	return source;
}

struct index_source *sources_add_record(source_list *sources, const struct job_record *record)
{
	struct index_source *source =
		add(sources, alloc_string(record->raw_id ?: ""), SOURCE_RECORD);

	packed_write(&source->bytes, job_record_schema(), record);
	return source;
}

struct index_source *sources_add_unreadable(source_list *sources, const char *name,
					    const char *reason)
{
	struct index_source *source = add(sources, alloc_string(name), SOURCE_UNREADABLE);
	size_t size = strlen(reason) + 1;

	source->bytes = (packed_bytes){alloc_copy(reason, size), size, size};
	return source;
}

/* The newest come last: files of records are named by time, and what is from no file is fresh. */
static int compare_sources(const void *first, const void *second)
{
	const struct index_source *a = first, *b = second;

	return ORDER(a->number, b->number) ?: strcmp(a->key, b->key)
		?: ORDER(!a->origin, !b->origin) ?: strcmp(a->origin ?: "", b->origin ?: "")
		?: strverscmp(a->name ?: "", b->name ?: "")
		?: ORDER(a->bytes.count, b->bytes.count)
		?: memcmp(a->bytes.items, b->bytes.items, a->bytes.count);
}

void sources_sort(source_list *sources)
{
	array_sort(sources, compare_sources);
}

size_t sources_with_key(const struct index_source *first, size_t count)
{
	size_t same = 1;

	while (same < count && !strcmp(first[same].key, first->key))
		same++;
	return same;
}

static struct packed_input input_of(const struct index_source *source)
{
	return (struct packed_input){source->bytes.items,
				     source->bytes.items + source->bytes.count};
}

static struct run_summary *unpack_run(const struct index_source *source)
{
	struct run_summary *run = alloc_zeroed(1, sizeof(*run));
	struct packed_input input = input_of(source);

	run->usage = alloc_zeroed(1, sizeof(*run->usage));
	packed_read(&input, run_row_schema(), &run->row);
	packed_read(&input, run_usage_schema(), run->usage);
	return run;
}

static void unpack_record(struct job_record_list *records, const struct index_source *source)
{
	struct packed_input input = input_of(source);
	struct job_record record;

	packed_read(&input, job_record_schema(), &record);
	array_each (earlier, records) {
		if (earlier->start_s == record.start_s) {
			schema_clear(job_record_schema(), earlier);
			*earlier = record;
			return;
		}
	}
	array_push(records, record);
}

static void drop_replaced(run_list *runs)
{
	array_each (run, runs) {
		if (!*run ||
		    !text_is_in((*run)->row.state, NAME_LIST(job_state_names[JOB_RUNNING])))
			continue;
		array_each (other, runs)
			if (*run && *other && running_summary_is_replaced(*run, *other))
				summary_free(run);
	}
	run_list_compact(runs);
}

void sources_assemble(const struct index_source *first, size_t count, job_visitor *visit,
		      void *context)
{
	CLEANUP(run_list_free) run_list runs = {0};
	struct job_record_list records = {0};

	for (const struct index_source *source = first; source < first + count; source++) {
		if (source->kind == SOURCE_RUN)
			array_push(&runs, {unpack_run(source)});
		else if (source->kind == SOURCE_RECORD)
			unpack_record(&records, source);
	}
	drop_replaced(&runs);
	if (runs.count || records.count)
		job_assemble(
			&(struct job_sources){runs.items, runs.count, records.items, records.count},
			visit, context);
	array_each (record, &records)
		schema_clear(job_record_schema(), record);
	array_free(&records);
}

void source_clear(struct index_source *source)
{
	free(source->key);
	free(source->origin);
	free(source->name);
	array_free(&source->bytes);
}

void sources_free(source_list *sources)
{
	array_each (source, sources)
		source_clear(source);
	array_free(sources);
}
