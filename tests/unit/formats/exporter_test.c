/* Profiles that a recording seldom gives: with times out of order, losses, or nothing in them. */
#include "scratch_profile.h"

#include <string.h>

#include "formats/exporter.h"

static struct scratch_profile traced_profile(void)
{
	struct scratch_profile scratch = scratch_profile_create();
	struct profile_writer *writer = scratch.writer;

	profile_put_text(writer, "level", "trace");
	profile_put_text(writer, "started_ns", "1700000000000000001");
	profile_put_number(writer, "wall_ns", 9000);
	profile_put_number(writer, "bin_ns", 1000);
	profile_put_process(
		writer,
		&(struct profile_process){
			.id = 1, .pid = 7, .program = "test", .start_ns = 1000, .end_ns = 5000});
	profile_put_name(writer, 1, &(struct profile_name){.text = ""});
	profile_put_name(writer, 2, &(struct profile_name){.parent = 1, .text = "data"});
	return scratch;
}

static void put_opening(struct scratch_profile *scratch, int64_t id, struct span time)
{
	profile_put_open_file(
		scratch->writer,
		&(struct trace_open_file){
			.process = 1, .id = id, .name = 2, .tid = 7, .usage.time = time});
}

static void put_read(struct scratch_profile *scratch, int64_t opening, int64_t start_ns,
		     int64_t duration_ns)
{
	struct trace_chunk chunk = {0};

	trace_chunk_add(&chunk, &(struct trace_call){OPERATION_READ, 7, 2, opening, start_ns,
						     duration_ns, 0, 1});
	profile_put_calls(scratch->writer, 1, &chunk);
	trace_chunk_free(&chunk);
}

/* NULL if the exporter fails. */
static char *exported(struct scratch_profile *scratch, const struct exporter *exporter)
{
	CLEANUP(libraries_free) struct libraries libraries = {0};
	AUTO_FREE char *text = NULL;
	struct error error;
	size_t size;

	assert_true(profile_commit(scratch->writer, 0, &error));
	profile_close(scratch->writer);
	assert_true(libraries_load(&libraries, &error));

	CLEANUP(span_tree_close)
	struct span_tree *tree = span_tree_open(scratch->path, &libraries, &error);
	FILE *stream = open_memstream(&text, &size);

	unlink(scratch->path);
	assert_non_null(tree);

	bool is_written = exporter->write(tree, tree->is_traced, stream, &error);

	fclose(stream);
	return is_written ? TAKE(text) : NULL;
}

static json_t *spans_of(const char *line)
{
	AUTO_JSON json_t *request = json_loads(line, JSON_DISABLE_EOF_CHECK, NULL);
	json_t *spans = NULL;

	assert_false(json_unpack(request, "{s:[{s:[{s:O}]}]}", "resourceSpans", "scopeSpans",
				 "spans", &spans));
	return spans;
}

static void assert_span(const json_t *spans, int index, int parent, const char *start,
			const char *end)
{
	const json_t *span = json_array_get(spans, index);

	assert_string_equal(json_text_at(span, "parentSpanId"),
			    json_text_at(json_array_get(spans, parent), "spanId"));
	assert_string_equal(json_text_at(span, "startTimeUnixNano"), start);
	assert_string_equal(json_text_at(span, "endTimeUnixNano"), end);
}

TEST(children_are_held_within_their_parents)
{
	struct scratch_profile scratch = traced_profile();

	put_opening(&scratch, 1, (struct span){500, 4000});
	put_read(&scratch, 1, 3000, 2000);
	put_read(&scratch, 2, 8000, 10);

	AUTO_FREE char *text = exported(&scratch, &otlp_exporter);
	AUTO_JSON json_t *spans = spans_of(text);

	assert_int_equal(json_array_size(spans), 5);
	assert_span(spans, 1, 0, "1700000000000001001", "1700000000000005001");
	assert_span(spans, 2, 1, "1700000000000001001", "1700000000000004001");
	assert_span(spans, 3, 2, "1700000000000003001", "1700000000000004001");
	/* Its opening is missing. */
	assert_span(spans, 4, 1, "1700000000000005001", "1700000000000005001");
}

static int occurrences(const char *text, const char *part)
{
	int count = 0;

	/* A sanitizer's strstr would measure the whole text each time. */
	for (; *text; text++)
		count += *text == *part && !strncmp(text, part, strlen(part));
	return count;
}

TEST(more_openings_than_are_held_at_once_keep_their_calls)
{
	struct scratch_profile scratch = traced_profile();
	const int count = 100003;

	for (int id = 1; id <= count; id++)
		put_opening(&scratch, id, (struct span){2000, 3000});
	for (int id = count; id > count - 6; id--)
		put_read(&scratch, id, 1000, 4000);
	put_read(&scratch, 0, 1500, 0);

	AUTO_FREE char *text = exported(&scratch, &otlp_exporter);

	assert_int_equal(occurrences(text, "opening\""), count);
	assert_int_equal(occurrences(text, "read\","), 7);
	/* Only a call that is under its opening has been cut to that one's time. */
	assert_int_equal(
		occurrences(text, "read\",\"kind\":1,\"startTimeUnixNano\":\"1700000000000002001"),
		6);
}

TEST(dropped_events_are_shown)
{
	struct scratch_profile scratch = traced_profile();

	profile_put_number(scratch.writer, "lost_trace_events", 12);

	AUTO_FREE char *text = exported(&scratch, &otlp_exporter);

	assert_non_null(
		strstr(text, "\"whorl.dropped.trace_events\",\"value\":{\"intValue\":\"12\"}"));
}

TEST(a_damaged_call_fails_the_export)
{
	for (int i = 0; i < 2; i++) {
		struct scratch_profile scratch = traced_profile();

		put_read(&scratch, 0, -1, 0);

		AUTO_FREE char *text = exported(&scratch, i ? &otlp_exporter : &perfetto_exporter);

		assert_null(text);
	}
}

TEST(a_profile_without_facts_gives_json)
{
	for (int i = 0; i < 2; i++) {
		struct scratch_profile scratch = scratch_profile_create();
		AUTO_FREE char *text = exported(&scratch, i ? &otlp_exporter : &perfetto_exporter);
		AUTO_JSON json_t *parsed = json_loads(text, JSON_REJECT_DUPLICATES, NULL);

		assert_true(json_is_object(parsed));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(children_are_held_within_their_parents),
		cmocka_unit_test(more_openings_than_are_held_at_once_keep_their_calls),
		cmocka_unit_test(dropped_events_are_shown),
		cmocka_unit_test(a_damaged_call_fails_the_export),
		cmocka_unit_test(a_profile_without_facts_gives_json),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
