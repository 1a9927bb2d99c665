#include "capture/symbols/kept_binary.h"

#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "capture/symbols/debug_files.h"

/* Once the process has gone, the recorder's root is tried. A wrong debug file cannot match. */
static int open_root(pid_t pid)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/root", pid);
	int root = open(path, O_PATH | O_CLOEXEC);

	return root < 0 ? open("/", O_PATH | O_CLOEXEC) : root;
}

/* After a chroot in the recorder's mount namespace, /proc puts the root's path in front. */
static char *path_below(int root, int descriptor)
{
	AUTO_FREE char *prefix = kept_file_path_of(root), *path = kept_file_path_of(descriptor);
	bool has_prefix = strlen(prefix) > 1 && text_path_is_within(path, prefix);

	return alloc_string(path + (has_prefix ? strlen(prefix) : 0));
}

static int open_shared(int root, int descriptor)
{
	AUTO_ELF_FILE struct elf_file file = {0};

	if (!elf_file_open(&file, descriptor) || !elf_file_section(&file, ".gnu_debugaltlink"))
		return -1;

	AUTO_FREE char *path = path_below(root, descriptor);

	return debug_files_open_shared(root, path, &file);
}

void kept_binary_init(struct kept_binary *binary, int descriptor, pid_t pid,
		      enum copy_policy copying)
{
	AUTO_ELF_FILE struct elf_file code = {0};

	*binary = (struct kept_binary){0};
	if (!elf_file_open(&code, descriptor))
		return;

	AUTO_CLOSE int root = open_root(pid);
	AUTO_FREE char *path = path_below(root, descriptor);
	AUTO_CLOSE int debug = elf_file_has_dwarf(&code) ? -1 : debug_files_open(root, path, &code);
	AUTO_CLOSE int shared = open_shared(root, debug < 0 ? descriptor : debug);

	binary->parts[PART_OF_CODE] = kept_file_of(descriptor, pid, copying);
	binary->parts[PART_OF_DEBUG] = kept_file_of(debug, pid, copying);
	binary->parts[PART_OF_SHARED] = kept_file_of(shared, pid, copying);
}

bool kept_binary_is_empty(const struct kept_binary *binary)
{
	return !binary->parts[PART_OF_CODE].version;
}

bool kept_binary_has_changed(const struct kept_binary *binary)
{
	for (int part = 0; part < BINARY_PART_COUNT; part++)
		if (kept_file_has_changed(&binary->parts[part]))
			return true;
	return false;
}

void kept_binary_free(struct kept_binary *binary)
{
	for (int part = 0; part < BINARY_PART_COUNT; part++)
		kept_file_free(&binary->parts[part]);
}
