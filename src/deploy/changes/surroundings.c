#include "deploy/changes/surroundings.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "deploy/changes/tree.h"
#include "deploy/scan/words.h"
#include "model/schema/schema.h"

#define MOST_NAMES 1000
#define MOST_FOLDERS 2000
#define MOST_READ_FILES 200
#define LARGEST_READ_BYTES (64 << 10)

struct folder_scan {
	struct surroundings *surroundings;
	ARRAY(char *) queue; /* the nearest come first */
	size_t entries, read_files;
};

void surroundings_add_parents(json_t *folders, const char *path)
{
	AUTO_FREE char *parent = alloc_string(path);

	for (char *end; (end = strrchr(parent, '/'));) {
		*end = '\0';
		if (!json_object_get(folders, *parent ? parent : "/"))
			json_object_set_new_nocheck(folders, *parent ? parent : "/", json_false());
	}
}

static void add_paths_in(json_t *folders, const char *text)
{
	each_word (scanner, text, WORD_SEPARATORS "[]{}") {
		AUTO_FREE char *inside =
			*scanner.word == '/' ? alloc_printf("%s/", scanner.word) : NULL;

		if (inside && json_object_size(folders) < MOST_FOLDERS)
			surroundings_add_parents(folders, inside);
	}
}

static void scan_entry(struct folder_scan *scan, const char *folder, const struct dirent *entry)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", folder, entry->d_name);
	bool may_read = scan->read_files < MOST_READ_FILES;
	struct stat status;

	if ((!may_read && entry->d_type == DT_REG) || lstat(path, &status))
		return;
	if (S_ISDIR(status.st_mode) && scan->queue.count < MOST_FOLDERS) {
		array_push(&scan->queue, {TAKE(path)});
	} else if (S_ISREG(status.st_mode) && may_read) {
		AUTO_FREE char *text = status.st_size <= LARGEST_READ_BYTES
					       ? file_read(path, LARGEST_READ_BYTES, NULL)
					       : NULL;

		scan->read_files++;
		add_paths_in(scan->surroundings->folders, text ?: "");
	}
}

/* Adds the folder's entries to `names`, unless that is NULL. */
static void scan_folder(struct folder_scan *scan, const char *folder, text_list *names)
{
	DIR *entries = opendir(folder);

	for (const struct dirent *entry;
	     entries && scan->entries++ < TREE_MOST_ENTRIES && (entry = readdir(entries));) {
		if (*entry->d_name == '.' ||
		    text_is_in(entry->d_name, NAME_LIST("whorl-runs", "__pycache__")))
			continue;

		if (names)
			array_push(names, {text_valid(entry->d_name)});
		scan_entry(scan, folder, entry);
	}
	if (entries)
		closedir(entries);
}

void surroundings_find(struct surroundings *surroundings, const char *folder)
{
	struct folder_scan scan = {.surroundings = surroundings};

	*surroundings = (struct surroundings){folder ? realpath(folder, NULL) : NULL,
					      .folders = json_object()};
	for (char **variable = environ; *variable; variable++)
		if (!text_starts_with(*variable, "OLDPWD="))
			add_paths_in(surroundings->folders, *variable);
	if (surroundings->folder) {
		surroundings_add_parents(surroundings->folders, surroundings->folder);
		array_push(&scan.queue, {alloc_string(surroundings->folder)});
	}
	for (size_t i = 0; i < scan.queue.count; i++)
		scan_folder(&scan, scan.queue.items[i], i ? NULL : &surroundings->entries);
	array_each (inner, &scan.queue) {
		json_object_set_new_nocheck(surroundings->folders, *inner, json_true());
		free(*inner);
	}
	array_free(&scan.queue);
	if (surroundings->entries.count > MOST_NAMES)
		text_list_free(&surroundings->entries);
	else if (folder)
		schema_start_list(&surroundings->entries);
}

void surroundings_free(struct surroundings *surroundings)
{
	free(surroundings->folder);
	text_list_free(&surroundings->entries);
	json_decref(surroundings->folders);
}
