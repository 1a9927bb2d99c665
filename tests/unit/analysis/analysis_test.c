/* A profile from someone else may hold anything. */
#include "unit.h"

#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/file.h"
#include "report/text.h"

#define SAMPLE FIXTURES "/formats/version-1.whorl"

struct copy {
	char path[32];
	char *bytes;
	size_t size;
};

static struct copy copy_sample(void)
{
	struct copy copy = {"/tmp/whorl-test-XXXXXX", NULL, 0};

	copy.bytes = file_read(SAMPLE, 1 << 24, &copy.size);
	assert_non_null(copy.bytes);
	close(mkstemp(copy.path));
	return copy;
}

static void save(const struct copy *copy, size_t size)
{
	AUTO_FCLOSE FILE *file = alloc_checked(fopen(copy->path, "w"));

	assert_int_equal(fwrite(copy->bytes, 1, size, file), size);
}

/* Tells whether it was read. Either way the sanitizers watch. */
static bool report_on(struct copy *copy)
{
	struct error error = {0};
	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		analysis_load(copy->path, &(struct libraries){0}, &error);
	AUTO_FCLOSE FILE *sink = alloc_checked(fopen("/dev/null", "w"));

	unlink(copy->path);
	free(copy->bytes);
	if (fingerprint)
		report_text(fingerprint, NULL, sink);
	else
		assert_non_null(strstr(error.cause, copy->path));
	return fingerprint;
}

TEST(a_truncated_profile_is_refused)
{
	struct seed seed = {{1, 2, 3}};

	for (int round = 0; round < 30; round++) {
		struct copy copy = copy_sample();

		save(&copy, random_below(&seed, copy.size - 4096));
		assert_false(report_on(&copy));
	}
}

TEST(altered_values_are_refused_or_harmless)
{
	static const char *const columns[][2] = {
		{"facts", "value"},	    {"readings", "value"},
		{"readings", "device"},	    {"names", "number"},
		{"processes", "parent"},    {"processes", "origin"},
		{"processes", "start_ns"},  {"processes", "end_ns"},
		{"processes", "arguments"}, {"processes", "environment"},
		{"processes", "container"}, {"processes", "runtime"},
		{"processes", "program"},   {"threads", "process"},
		{"threads", "tid"},	    {"counters", "value"},
		{"objects", "path"},	    {"frames", "object"},
		{"frames", "symbol"},	    {"times", "ns"},
		{"times", "samples"},	    {"times", "stack"},
		{"times", "bin"},	    {"times", "state"},
		{"series", "value"},	    {"touches", "near"},
		{"touches", "page_0"},	    {"touches", "time_ns"},
		{"touches", "thread"},
	};
	static const char *const values[] = {"NULL", "0",	"1",	 "-1",
					     "3",    "1 << 59", "1e300", "'srun'"};
	int read = 0, refused = 0;

	for (size_t i = 0; i < COUNT_OF(columns) * COUNT_OF(values); i++) {
		const char *const *column = columns[i / COUNT_OF(values)];
		AUTO_FREE char *sql =
			alloc_printf("PRAGMA synchronous = OFF; UPDATE OR IGNORE %s SET %s = %s",
				     column[0], column[1], values[i % COUNT_OF(values)]);
		struct copy copy = copy_sample();
		sqlite3 *database;

		save(&copy, copy.size);
		sqlite3_open(copy.path, &database);
		assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
		sqlite3_close(database);
		++*(report_on(&copy) ? &read : &refused);
	}
	assert_true(read > 50 && refused > 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_truncated_profile_is_refused),
		cmocka_unit_test(altered_values_are_refused_or_harmless),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
