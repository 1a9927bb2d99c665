#include "capture/symbols/perf_map.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unit.h"

static void assert_parsed(const char *text, const char *function, const char *file, int line)
{
	AUTO_FREE char *name = alloc_string(text);
	struct source_line parsed = perf_map_parse_name(name);

	assert_int_equal(parsed.language, LANGUAGE_JIT);
	assert_string_equal(parsed.function, function);
	assert_string_equal(parsed.declared_file ?: "", file);
	assert_int_equal(parsed.declared_line, line);
}

TEST(each_runtime_s_names_are_tidied)
{
	assert_parsed("JS:*fib /my app/a.js:3:13", "fib", "/my app/a.js", 3);
	assert_parsed("JS:^get size node:internal/util:70:5", "get size", "node:internal/util", 70);
	assert_parsed("LazyCompile:~f file:///a.mjs:9", "f", "/a.mjs", 9);
	assert_parsed("JS:~ /a.js:1:1", "(anonymous)", "/a.js", 1);
	assert_parsed("Builtin:ArrayPush", "Builtin:ArrayPush", "", 0);
	assert_parsed("RegExp:hunter2x*", "RegExp", "", 0);
	assert_parsed("RegExp.> src: 'hunter2x*' flags: ''", "RegExp", "", 0);
	assert_parsed("long app.Grid.relax(int, double[])", "app.Grid.relax", "", 0);
	assert_parsed("StubRoutines (2)", "StubRoutines (2)", "", 0);
	assert_parsed("py::Grid.relax:/app/grid.py", "Grid.relax", "/app/grid.py", 0);
}

static void note_name(void *context, uint32_t index, const struct source_line *lines, size_t count,
		      bool has_symbol)
{
	assert_true(count == 1 && has_symbol);
	((char **)context)[index] = alloc_string(lines->function);
}

TEST(later_entries_win_and_broken_ones_are_passed_over)
{
	AUTO_CLOSE int file = memfd_create("map", MFD_CLOEXEC);
	const uint64_t addresses[] = {0x1018, 0x1000, 0x1020, 0x2000, 0x3000};
	char *names[COUNT_OF(addresses)] = {0};

	dprintf(file, "1000 20 old\nnonsense\n-1 -1 negative\n2000 10 %0*d 2000 10 tail\n", 200000,
		0);
	for (int i = 0; i < 10000; i++)
		dprintf(file, "0x1010 0x10 new%d\n", i);
	dprintf(file, "3000 10 unfinis");
	perf_map_search(file, addresses, COUNT_OF(addresses), (struct name_sink){note_name, names});
	assert_made(names[0], "new9999");
	assert_made(names[1], "old");
	for (size_t i = 2; i < COUNT_OF(names); i++)
		assert_null(names[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_runtime_s_names_are_tidied),
		cmocka_unit_test(later_entries_win_and_broken_ones_are_passed_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
