#include "plan/remedy.h"

#include "base/units.h"
#include "unit.h"

TEST(only_known_variables_with_plain_values_are_safe)
{
	static const char *const safe[][2] = {
		{"OMP_NUM_THREADS", "64"},
		{"_JAVA_OPTIONS", "-Xms1g -Xmx2048m"},
		{"GLIBC_TUNABLES", "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0"},
		{"MALLOC_MMAP_MAX_", "0"},
		{"_JAVA_OPTIONS", "-XX:+DisableExplicitGC"},
		{"GOMEMLIMIT", "512MiB"},
		{"R_NSIZE", "2000k"},
	};
	static const char *const unsafe[][2] = {
		{"LD_PRELOAD", "1"},
		{"OMP_NUM_THREADS", "0"},
		{"OMP_NUM_THREADS", ""},
		{"OMP_NUM_THREADS", "1\n"},
		{"OMP_NUM_THREADS", NULL},
		{"OMP_NUM_THREADS ", "1"},
		{"JAVA_TOOL_OPTIONS", "-Xmx1g -javaagent:a.jar"},
		{"NODE_OPTIONS", "--require=a.js"},
		{"GLIBC_TUNABLES", "glibc.malloc.hugetlb=1:glibc.rtld.nns=1"},
		{"MALLOC_TRACE", "1"},
		{"GOGC", "$(true)"},
	};

	for (size_t i = 0; i < COUNT_OF(safe); i++)
		assert_true(remedy_is_safe(safe[i][0], safe[i][1]));
	for (size_t i = 0; i < COUNT_OF(unsafe); i++)
		assert_false(remedy_is_safe(unsafe[i][0], unsafe[i][1]));
}

TEST(a_heap_needs_somewhat_more_memory_than_its_size)
{
	assert_between(remedy_memory_bytes("_JAVA_OPTIONS", "-Xmx8g") / GIB, 9, 11);
	assert_between(remedy_memory_bytes("JAVA_TOOL_OPTIONS", "-Xmx8192m") / GIB, 9, 11);
	assert_between(remedy_memory_bytes("NODE_OPTIONS", "--max-old-space-size=8192") / GIB, 9,
		       11);
	assert_true(isnan(remedy_memory_bytes("OMP_NUM_THREADS", "8")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_known_variables_with_plain_values_are_safe),
		cmocka_unit_test(a_heap_needs_somewhat_more_memory_than_its_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
