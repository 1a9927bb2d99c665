#include "capture/stacks/r/script_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/symbols/kept_file.h"
#include "capture/symbols/rooted_path.h"

/* The tokens take about twice as much again. */
#define MAX_TOTAL_BYTES (1 << 20)
#define MAX_SCRIPT_BYTES (512 << 10)
#define MAX_SCRIPTS 64
#define MAX_ARGUMENT_BYTES (256 << 10)
/* R opens its script as it starts, so the descriptor is a low one. */
#define SEARCHED_DESCRIPTORS 32

struct r_script_file {
	struct r_file_key {
		uint64_t device, inode, version;
	} key;
	struct r_script script;
};

void r_script_files_init(struct r_script_files *files)
{
	*files = (struct r_script_files){.by_file = MAP_OF(struct r_script_file, key)};
}

void r_script_files_free(struct r_script_files *files)
{
	map_for_each (struct r_script_file, file, &files->by_file)
		r_script_free(&file->script);
	map_clear(&files->by_file);
	files->bytes = 0;
}

bool r_script_files_are_full(const struct r_script_files *files)
{
	return files->bytes > MAX_TOTAL_BYTES;
}

static const struct r_script *obtain_script(struct r_script_files *files, int descriptor)
{
	struct stat status;

	if (descriptor < 0 || fstat(descriptor, &status) || status.st_size > MAX_SCRIPT_BYTES)
		return NULL;

	struct r_file_key key = {status.st_dev, status.st_ino, kept_file_version(&status)};
	struct r_script_file *file = map_find(&files->by_file, &key);

	if (file || r_script_files_are_full(files))
		return file ? &file->script : NULL;

	AUTO_FREE char *text = alloc_zeroed(status.st_size + 1, 1);

	if (pread(descriptor, text, status.st_size, 0) != status.st_size)
		return NULL;
	file = map_obtain(&files->by_file, &key);
	files->bytes += status.st_size + sizeof(*file);
	r_script_init(&file->script, kept_file_path_of(descriptor), TAKE(text));
	return &file->script;
}

/* Closes the descriptor, which may be -1. */
static void add_script(struct r_script_files *files, int descriptor, struct r_script_list *list)
{
	AUTO_CLOSE int file = descriptor;
	const struct r_script *script = obtain_script(files, file);

	array_each (known, &list->scripts)
		if (*known == script)
			return;
	if (script && list->scripts.count < MAX_SCRIPTS)
		array_push(&list->scripts, {script});
}

static char *link_target(const char *link)
{
	char target[PATH_MAX];
	ssize_t length = readlink(link, target, sizeof(target));

	return alloc_copy(target, length > 0 ? length : 0);
}

/* The file name after -f or --file=, or NULL. */
static char *script_argument(pid_t pid)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/cmdline", pid);
	size_t size = 0;
	AUTO_FREE char *words = file_read(path, MAX_ARGUMENT_BYTES, &size);
	bool is_next = false;

	for (size_t at = 0; words && at < size; at += strlen(words + at) + 1) {
		if (is_next)
			return alloc_string(basename(words + at));
		if (text_starts_with(words + at, "--file="))
			return alloc_string(basename(words + at + strlen("--file=")));
		is_next = !strcmp(words + at, "-f");
	}
	return NULL;
}

/* R keeps a script open while it runs or sources it, so no path has to be guessed. */
static void add_open_scripts(struct r_script_files *files, pid_t pid, struct r_script_list *list)
{
	AUTO_FREE char *argument = script_argument(pid);

	for (int descriptor = 0; descriptor < SEARCHED_DESCRIPTORS; descriptor++) {
		AUTO_FREE char *link = alloc_printf("/proc/%d/fd/%d", pid, descriptor);
		AUTO_FREE char *target = link_target(link);

		if (text_matches_any(target, NAME_LIST("*.[Rr]")) ||
		    (*target && text_is_in(basename(target), NAME_LIST(argument))))
			add_script(files, file_open_regular(link, 0), list);
	}
}

/* The path is followed as the process would, which may have another root. */
static void add_mentioned(struct r_script_files *files, int root, const char *folder,
			  const char *mention, struct r_script_list *list)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", *mention == '/' ? "" : folder, mention);

	add_script(files, rooted_path_open(root, path), list);
}

void r_script_files_list(struct r_script_files *files, pid_t pid, struct r_script_list *list)
{
	AUTO_FREE char *cwd_link = alloc_printf("/proc/%d/cwd", pid);
	struct stat status;

	if (stat(cwd_link, &status))
		return;

	size_t known = status.st_ino == list->folder ? list->scripts.count : 0;

	list->folder = status.st_ino;
	add_open_scripts(files, pid, list);

	AUTO_FREE char *root_link = alloc_printf("/proc/%d/root", pid);
	AUTO_CLOSE int root = open(root_link, O_PATH | O_CLOEXEC);
	AUTO_FREE char *cwd = link_target(cwd_link);

	for (size_t i = known; root >= 0 && i < list->scripts.count; i++) {
		const struct r_script *script = list->scripts.items[i];
		AUTO_FREE char *beside = file_folder_of(script->path);

		array_each (mention, &script->mentions) {
			add_mentioned(files, root, cwd, *mention, list);
			add_mentioned(files, root, beside, *mention, list);
		}
	}
}
