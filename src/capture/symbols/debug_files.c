#include "capture/symbols/debug_files.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text_list.h"
#include "capture/symbols/rooted_path.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_LINK_BYTES (PATH_MAX + 128)
/* The recorder waits while the checksum is computed. */
#define MAX_CHECKED_BYTES (128 << 20)
#define CHUNK_BYTES (64 << 10)

static bool has_checksum(const struct elf_file *file, uint32_t expected)
{
	uint8_t chunk[CHUNK_BYTES];
	uint32_t checksum = 0;
	size_t size;

	if (file->size > MAX_CHECKED_BYTES)
		return false;
	for (uint64_t at = 0; (size = elf_file_read(file, at, chunk, sizeof(chunk))); at += size)
		checksum = crc32(checksum, chunk, size);
	return checksum == expected;
}

/* A stripped file has the right build id too, and a link may name the file itself. */
static bool is_match(int descriptor, const char *build_id, uint32_t checksum)
{
	AUTO_ELF_FILE struct elf_file file = {0};

	if (!elf_file_open(&file, descriptor) ||
	    !(elf_file_has_dwarf(&file) || elf_file_section(&file, ".symtab") ||
	      elf_file_section(&file, ".debug_str")))
		return false;

	AUTO_FREE char *found = elf_file_build_id(&file);

	return build_id ? found && !strcmp(found, build_id) : has_checksum(&file, checksum);
}

static int open_first_match(int root, const text_list *paths, const char *build_id,
			    uint32_t checksum)
{
	array_each (path, paths) {
		int descriptor = rooted_path_open(root, *path);

		if (is_match(descriptor, build_id, checksum))
			return descriptor;
		close_descriptor(&descriptor);
	}
	return -1;
}

static void add_build_id_path(text_list *paths, const char *build_id)
{
	if (build_id)
		array_push(paths, {alloc_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", build_id,
						build_id + 2)});
}

/* The link is a name, padding to four bytes, and a checksum. */
int debug_files_open(int root, const char *path, const struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".gnu_debuglink");
	AUTO_FREE char *link = elf_file_contents(file, section, MAX_LINK_BYTES);
	AUTO_FREE char *build_id = elf_file_build_id(file), *folder = file_folder_of(path);
	AUTO_TEXT_LIST text_list paths = {0};
	size_t end = link ? roundup(strlen(link) + 1, 4) : 0;
	uint32_t checksum = 0;

	add_build_id_path(&paths, build_id);
	if (link && end + sizeof(checksum) <= section->sh_size) {
		memcpy(&checksum, link + end, sizeof(checksum));
		array_push(&paths, {alloc_printf("%s.debug/%s", folder, link)});
		array_push(&paths, {alloc_printf(DEBUG_FOLDER "%s%s", folder, link)});
		array_push(&paths, {alloc_printf("%s%s", folder, link)});
	}
	return open_first_match(root, &paths, build_id, checksum);
}

/* The link is a path and a build id. */
int debug_files_open_shared(int root, const char *path, const struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".gnu_debugaltlink");
	AUTO_FREE char *link = elf_file_contents(file, section, MAX_LINK_BYTES);

	if (!link || strlen(link) >= section->sh_size)
		return -1;

	size_t end = strlen(link) + 1;
	AUTO_FREE char *build_id = elf_file_format_build_id(link + end, section->sh_size - end);
	AUTO_FREE char *folder = file_folder_of(path);
	AUTO_TEXT_LIST text_list paths = {0};

	if (!build_id)
		return -1;
	array_push(&paths, {alloc_printf("%s%s", *link == '/' ? "" : folder, link)});
	add_build_id_path(&paths, build_id);
	return open_first_match(root, &paths, build_id, 0);
}
