/* How files are found below a job's root, and kept. */
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/symbols/elf_file.h"
#include "capture/symbols/kept_file.h"
#include "capture/symbols/perf_map_file.h"
#include "capture/symbols/rooted_path.h"
#include "unit.h"

static char folder[] = "/tmp/whorl-symbols-XXXXXX";

static bool opens_within(int root, const char *path)
{
	AUTO_CLOSE int file = rooted_path_open(root, path);

	return file >= 0;
}

TEST(no_link_leads_out_of_the_root_and_only_regular_files_are_opened)
{
	assert_true(file_make_folders("root/lib") && file_replace("root/inside", "") &&
		    file_replace("outside", ""));

	AUTO_FREE char *outside = alloc_printf("%s/outside", folder);
	AUTO_CLOSE int root = open("root", O_PATH | O_CLOEXEC);

	assert_false(symlink("/inside", "root/lib/absolute") ||
		     symlink("../../../inside", "root/lib/above") ||
		     symlink("../outside", "root/up") || symlink(outside, "root/host") ||
		     symlink("loop", "root/loop") || mkfifo("root/pipe", 0600));
	assert_true(opens_within(root, "/lib/absolute") && opens_within(root, "lib/./above"));
	assert_false(opens_within(root, "up") || opens_within(root, "host") ||
		     opens_within(root, "../outside") || opens_within(root, "loop") ||
		     opens_within(root, "pipe") || opens_within(root, "lib"));
}

static bool finds_map(const struct perf_map_file *map)
{
	AUTO_CLOSE int file = perf_map_file_open(map);

	return file >= 0;
}

TEST(a_perf_map_must_be_the_process_s_own)
{
	CLEANUP(perf_map_file_free) struct perf_map_file map;
	AUTO_FREE char *path = alloc_printf("tmp/perf-%d.map", getpid());

	perf_map_file_init(&map, getpid());
	assert_string_equal(map.root, "/");
	free(map.root);
	map.root = alloc_string(folder);
	assert_true(file_make_folders("tmp") && file_replace(path, ""));
	assert_true(finds_map(&map));
	map.owner++;
	assert_false(finds_map(&map));
	map.owner--;
	assert_false(rename(path, "tmp/other") || symlink("other", path));
	assert_false(finds_map(&map));

	struct timespec before = {.tv_sec = map.start_ns / 1000000000 - 1};

	assert_false(rename("tmp/other", path) ||
		     utimensat(AT_FDCWD, path, (struct timespec[]){before, before}, 0));
	assert_false(finds_map(&map));
}

static void assert_same_section(const struct elf_file *a, const struct elf_file *b,
				const char *name)
{
	const Elf64_Shdr *section = elf_file_section(a, name);
	AUTO_FREE char *first = elf_file_contents(a, section, SIZE_MAX);
	AUTO_FREE char *second = elf_file_contents(b, elf_file_section(b, name), SIZE_MAX);

	assert_true(first && second);
	assert_memory_equal(first, second, section->sh_size);
}

/* A large section of no use to whorl. */
__attribute__((used)) const char ballast[8 << 20] = {1};

TEST(a_copy_has_the_symbols_and_unwind_table_but_not_the_data)
{
	AUTO_CLOSE int own = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	CLEANUP(kept_file_free) struct kept_file kept = kept_file_of(own, getpid(), COPY_ALWAYS);
	AUTO_CLOSE int copied = kept_file_open(&kept, false);
	AUTO_ELF_FILE struct elf_file original = {0}, copy = {0};

	assert_true(elf_file_open(&original, own) && elf_file_open(&copy, copied));
	assert_same_section(&original, &copy, ".symtab");
	assert_same_section(&original, &copy, ".strtab");
	assert_same_section(&original, &copy, ".eh_frame");
	assert_true(kept.copied_bytes <= original.size - sizeof(ballast));
}

TEST(a_held_file_that_is_overwritten_is_not_read)
{
	struct stat status;

	assert_true(file_replace("held", "old"));

	CLEANUP(kept_file_free)
	struct kept_file kept = {KEPT_OPEN, .descriptor = open("held", O_RDWR | O_CLOEXEC)};

	assert_false(fstat(kept.descriptor, &status));
	kept.version = kept_file_version(&status);
	assert_false(kept_file_has_changed(&kept));
	assert_int_equal(write(kept.descriptor, "newer", 5), 5);
	assert_int_equal(kept_file_open(&kept, true), -1);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_link_leads_out_of_the_root_and_only_regular_files_are_opened),
		cmocka_unit_test(a_perf_map_must_be_the_process_s_own),
		cmocka_unit_test(a_copy_has_the_symbols_and_unwind_table_but_not_the_data),
		cmocka_unit_test(a_held_file_that_is_overwritten_is_not_read),
	};

	if (!mkdtemp(folder) || chdir(folder))
		return EXIT_FAILURE;

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) || failures;
}
