#include "capture/symbols/kept_file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/scratch.h"
#include "base/text.h"
#include "capture/symbols/elf_file.h"
#include "host/mounts.h"
#include "host/process.h"

/* A user's own file is copied up to this size in any case, since cp overwrites in place. */
#define SMALL_FILE_BYTES (4 << 20)
/* Sections up to this size are copied whatever they hold. */
#define SMALL_SECTION_BYTES (64 << 10)
#define MAX_CONSTANTS_BYTES (32 << 20)
#define MAX_ON_DISK_BYTES (320 << 20)
#define MAX_IN_MEMORY_BYTES (16 << 20)
#define MAX_DWARF_ON_DISK_BYTES (64 << 20)
#define MAX_DWARF_IN_MEMORY_BYTES (2 << 20)
/* The recorder waits for a copy, so it gives up on large DWARF that comes slowly. */
#define DWARF_TIMEOUT_NS (250 * MILLISECOND_NS)
#define CHUNK_BYTES (256 << 10)

#define SYSTEM_FOLDERS NAME_LIST("/usr", "/bin", "/sbin", "/lib", "/lib64")

uint64_t kept_file_version(const struct stat *status)
{
	return hash_number(hash_number(0, status->st_size),
			   (uint64_t)status->st_mtim.tv_sec * SECOND_NS + status->st_mtim.tv_nsec) |
	       1;
}

char *kept_file_path_of(int descriptor)
{
	AUTO_FREE char *link = alloc_printf("/proc/self/fd/%d", descriptor);
	char path[PATH_MAX] = "";

	if (readlink(link, path, sizeof(path) - 1) > 0)
		process_trim_deleted(path);
	return alloc_string(path);
}

static int open_if_same(const char *path, uint64_t inode, uint64_t version)
{
	int descriptor = file_open_regular(path, inode);
	struct stat status;

	if (!fstat(descriptor, &status) && kept_file_version(&status) == version)
		return descriptor;
	close_descriptor(&descriptor);
	return -1;
}

static uint64_t mount_of(int descriptor)
{
	AUTO_FREE char *details = file_text("/proc/self/fdinfo/%d", descriptor);
	uint64_t id = 0;

	file_field(details, "mnt_id", &id);
	return id;
}

static bool is_on_local_disk(int descriptor)
{
	struct statfs system;

	return !fstatfs(descriptor, &system) &&
	       (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
		(uint32_t)system.f_type == BTRFS_SUPER_MAGIC);
}

/* No job can unmount that. An overlay there is the image that whorl itself runs in. */
static bool is_on_own_root(int descriptor)
{
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
	uint64_t mount = mount_of(descriptor);
	struct statfs system;

	return mount && mount == mount_of(root) && !fstatfs(root, &system) &&
	       (is_on_local_disk(root) || system.f_type == OVERLAYFS_SUPER_MAGIC ||
		system.f_type == TMPFS_MAGIC);
}

/* The job cannot unmount an engine's store of layers either, since the overlay uses it. */
static int open_in_layers(const char *options, const char *path, const struct kept_file *file)
{
	const char *option = strstr(options, "lowerdir=");
	const char *start = option ? option + strlen("lowerdir=") : "";
	AUTO_FREE char *layers = alloc_copy(start, strcspn(start, ","));

	for (char *rest = layers, *layer; (layer = strsep(&rest, ":"));) {
		AUTO_FREE char *candidate = alloc_printf("%s%s", layer, path);
		int twin = *layer == '/' ? open_if_same(candidate, file->inode, file->version) : -1;

		if (is_on_local_disk(twin))
			return twin;
		close_descriptor(&twin);
	}
	return -1;
}

/* Opens the same file from outside the container, if it is harmless to hold there. */
static int open_twin(int descriptor, const char *path, const struct kept_file *file)
{
	CLEANUP(mount_table_free)
	struct mount_table table = mount_table_parse(file_text("/proc/%d/mountinfo", file->pid));
	uint64_t id = mount_of(descriptor);

	array_each (mount, &table.entries) {
		if (mount->id != id || !text_path_is_within(path, mount->point))
			continue;

		const char *below = path + (strcmp(mount->point, "/") ? strlen(mount->point) : 0);
		AUTO_FREE char *outside = alloc_printf("%s%s", mount->root, below);

		if (!strcmp(mount->type, "overlay"))
			return open_in_layers(mount->options, outside, file);

		int twin = open_if_same(outside, file->inode, file->version);

		if (twin >= 0 && is_on_own_root(twin))
			return twin;
		close_descriptor(&twin);
	}
	return -1;
}

enum section_use {
	SECTION_NEEDED,
	SECTION_OF_DWARF,
	SECTION_UNUSED,
};

struct file_range {
	uint64_t start, end;
	enum section_use use;
};

typedef ARRAY(struct file_range) range_list;

static enum section_use use_of(const struct elf_file *file, const Elf64_Shdr *section)
{
	const char *name = elf_file_section_name(file, section);

	if (section->sh_type == SHT_NOBITS || section->sh_size <= SMALL_SECTION_BYTES ||
	    section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM ||
	    section->sh_type == SHT_STRTAB ||
	    text_is_in(name, NAME_LIST(".eh_frame", ".eh_frame_hdr", ".debug_frame", ".plt",
				       ".plt.sec", ".rela.plt", ".gnu_debugdata")))
		return SECTION_NEEDED;
	/* The unwinder checks its guesses against the code. */
	if (section->sh_flags & SHF_EXECINSTR && section->sh_size <= SMALL_FILE_BYTES)
		return SECTION_NEEDED;
	if (text_starts_with(name, ".debug_") || text_starts_with(name, ".zdebug_"))
		return elf_file_is_unused_dwarf(name) ? SECTION_UNUSED : SECTION_OF_DWARF;
	/* A stripped program's constants tell whether it has MPI in it. */
	if (!strcmp(name, ".rodata") && section->sh_size <= MAX_CONSTANTS_BYTES &&
	    !elf_file_section(file, ".symtab") &&
	    (file->header.e_type == ET_EXEC || elf_file_section(file, ".interp")))
		return SECTION_NEEDED;
	return SECTION_UNUSED;
}

static int compare_ranges(const void *a, const void *b)
{
	return ORDER(((const struct file_range *)a)->start, ((const struct file_range *)b)->start);
}

/* Divides the file into ranges that do not overlap. What is in no section is needed. */
static void list_ranges(const struct elf_file *file, range_list *ranges)
{
	range_list optional = {0};
	uint64_t at = 0;

	array_each (section, &file->sections)
		if (use_of(file, section) != SECTION_NEEDED)
			array_push(&optional,
				   {section->sh_offset, section->sh_offset + section->sh_size,
				    use_of(file, section)});
	array_sort(&optional, compare_ranges);
	array_each (range, &optional) {
		if (range->start < at)
			continue;
		array_push(ranges, {at, range->start, SECTION_NEEDED});
		array_push(ranges, *range);
		at = range->end;
	}
	array_push(ranges, {at, file->size, SECTION_NEEDED});
	array_free(&optional);
}

static uint64_t bytes_for(const range_list *ranges, enum section_use use)
{
	uint64_t bytes = 0;

	array_each (range, ranges)
		bytes += range->use == use ? range->end - range->start : 0;
	return bytes;
}

static bool copy_ranges(const struct elf_file *original, const range_list *ranges,
			enum section_use use, struct kept_file *copy)
{
	AUTO_FREE char *chunk = alloc_resize(NULL, CHUNK_BYTES, 1);
	int64_t deadline_ns = clock_now_ns() + DWARF_TIMEOUT_NS;
	uint64_t before = copy->copied_bytes;

	array_each (range, ranges) {
		for (uint64_t at = range->start; range->use == use && at < range->end;) {
			size_t size = elf_file_read(original, at, chunk,
						    MIN(range->end - at, CHUNK_BYTES));

			if (!size || pwrite(copy->descriptor, chunk, size, at) != (ssize_t)size ||
			    (use == SECTION_OF_DWARF &&
			     copy->copied_bytes - before > SMALL_FILE_BYTES &&
			     clock_now_ns() > deadline_ns))
				return false;
			copy->copied_bytes += size;
			at += size;
		}
	}
	return true;
}

/* Marks the sections as absent, so that nothing takes the holes for DWARF. */
static bool hide_dwarf(const struct elf_file *original, const struct kept_file *copy)
{
	array_each (section, &original->sections) {
		const char *name = elf_file_section_name(original, section);
		uint64_t place = (section - original->sections.items) * sizeof(*section);
		Elf64_Shdr hidden = *section;

		hidden.sh_type = SHT_NOBITS;
		if (text_is_in(name, NAME_LIST(".debug_info", ".zdebug_info")) &&
		    pwrite(copy->descriptor, &hidden, sizeof(hidden),
			   original->header.e_shoff + place) != sizeof(hidden))
			return false;
	}
	return true;
}

/* The recorder inherits the job's limit on the size of a file, and would get a signal for it. */
static bool create_copy(struct kept_file *copy, uint64_t size, uint64_t needed_bytes)
{
	struct scratch scratch = {0};
	struct rlimit limit;

	if (needed_bytes > MAX_ON_DISK_BYTES || getrlimit(RLIMIT_FSIZE, &limit) ||
	    size > limit.rlim_cur)
		return false;
	if (scratch_write(&scratch, "", 1, 0)) {
		copy->descriptor = scratch.file;
		copy->keeping = KEPT_ON_DISK;
	} else {
		scratch_close(&scratch);
		copy->descriptor = needed_bytes > MAX_IN_MEMORY_BYTES
					   ? -1
					   : memfd_create("whorl", MFD_CLOEXEC);
		copy->keeping = copy->descriptor < 0 ? KEPT_NOTHING : KEPT_IN_MEMORY;
	}
	return copy->keeping && !ftruncate(copy->descriptor, size);
}

/* Returns whether the copy has all that the original could give. */
static bool fill_copy(struct kept_file *copy, const struct elf_file *original,
		      const range_list *ranges)
{
	bool is_made = create_copy(copy, original->size, bytes_for(ranges, SECTION_NEEDED)) &&
		       copy_ranges(original, ranges, SECTION_NEEDED, copy);
	uint64_t limit =
		copy->keeping == KEPT_ON_DISK ? MAX_DWARF_ON_DISK_BYTES : MAX_DWARF_IN_MEMORY_BYTES;

	if (is_made && bytes_for(ranges, SECTION_OF_DWARF) <= limit &&
	    copy_ranges(original, ranges, SECTION_OF_DWARF, copy))
		return true;
	if (copy->keeping && !(is_made && hide_dwarf(original, copy))) {
		close(copy->descriptor);
		copy->keeping = KEPT_NOTHING;
	}
	return false;
}

static struct kept_file describe(int descriptor, pid_t pid, struct stat *status)
{
	if (descriptor < 0 || fstat(descriptor, status))
		return (struct kept_file){0};
	return (struct kept_file){
		.inode = status->st_ino, .version = kept_file_version(status), .pid = pid};
}

static struct kept_file make_copy(int descriptor, pid_t pid)
{
	AUTO_ELF_FILE struct elf_file original = {0};
	struct stat status;
	struct kept_file copy = describe(descriptor, pid, &status);
	range_list ranges = {0};

	if (!copy.version || !elf_file_open(&original, descriptor))
		return (struct kept_file){0};
	list_ranges(&original, &ranges);
	if (!fill_copy(&copy, &original, &ranges))
		copy.path = kept_file_path_of(descriptor);
	array_free(&ranges);
	if (describe(descriptor, pid, &status).version != copy.version)
		kept_file_free(&copy);
	return copy;
}

static bool is_in_system_folder(const char *path)
{
	for (const char *const *folder = SYSTEM_FOLDERS; *folder; folder++)
		if (text_path_is_within(path, *folder))
			return true;
	return false;
}

struct kept_file kept_file_of(int descriptor, pid_t pid, enum copy_policy copying)
{
	struct stat status;
	struct kept_file file = describe(descriptor, pid, &status);

	if (!file.version)
		return file;

	AUTO_FREE char *path = kept_file_path_of(descriptor);
	bool is_small = status.st_size <= SMALL_FILE_BYTES;

	if (copying == COPY_ALWAYS || (is_small && !is_in_system_folder(path)))
		file.descriptor = -1;
	else if (is_on_own_root(descriptor))
		file.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
	else
		file.descriptor = is_small ? -1 : open_twin(descriptor, path, &file);
	if (file.descriptor >= 0)
		file.keeping = KEPT_OPEN;
	else if (copying == COPY_NEVER)
		file.path = TAKE(path);
	else
		return make_copy(descriptor, pid);
	return file;
}

static int open_original(const struct kept_file *file)
{
	AUTO_FREE char *inside = alloc_printf("/proc/%d/root%s", file->pid, file->path);
	int descriptor = open_if_same(inside, file->inode, file->version);

	return descriptor < 0 ? open_if_same(file->path, file->inode, file->version) : descriptor;
}

int kept_file_open(const struct kept_file *file, bool wants_dwarf)
{
	int descriptor = file->path && (wants_dwarf || !file->keeping) ? open_original(file) : -1;

	if (descriptor >= 0 || !file->keeping || kept_file_has_changed(file))
		return descriptor;
	return fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
}

bool kept_file_has_changed(const struct kept_file *file)
{
	struct stat status;

	return file->keeping == KEPT_OPEN &&
	       (fstat(file->descriptor, &status) || kept_file_version(&status) != file->version);
}

void kept_file_free(struct kept_file *file)
{
	if (file->keeping)
		close(file->descriptor);
	free(file->path);
	*file = (struct kept_file){0};
}
