#include "deploy/changes/surroundings.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/text_index.h"
#include "deploy/changes/tree.h"
#include "deploy/scan/paths.h"
#include "deploy/scan/words.h"
#include "model/schema/schema.h"

#define MOST_NAMES 1000
#define MOST_FOLDERS 2000
#define MOST_READ_FILES 200
#define LARGEST_READ_BYTES (64 << 10)

struct folder_scan {
	struct surroundings *surroundings;
	struct text_index outer;
	size_t entries, read_files;
};

static void add_parents(struct folder_scan *scan, const char *path)
{
	AUTO_TEXT_LIST text_list parents = paths_parents(path);
	text_list *outer = &scan->surroundings->outer;

	array_each (parent, &parents)
		if (text_index_add(&scan->outer, *parent) == outer->count)
			text_list_add(outer, *parent);
}

static void add_paths_in(struct folder_scan *scan, const char *text)
{
	each_word (scanner, text, WORD_SEPARATORS "[]{}") {
		AUTO_FREE char *inside =
			*scanner.word == '/' ? alloc_printf("%s/", scanner.word) : NULL;

		if (inside && scan->outer.count < MOST_FOLDERS)
			add_parents(scan, inside);
	}
}

static void scan_entry(struct folder_scan *scan, const char *folder, const struct dirent *entry)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", folder, entry->d_name);
	bool may_read = scan->read_files < MOST_READ_FILES;
	struct stat status;

	if ((!may_read && entry->d_type == DT_REG) || lstat(path, &status))
		return;
	if (S_ISDIR(status.st_mode) && scan->surroundings->inner.count < MOST_FOLDERS) {
		text_list_add(&scan->surroundings->inner, path);
	} else if (S_ISREG(status.st_mode) && may_read) {
		AUTO_FREE char *text = status.st_size <= LARGEST_READ_BYTES
					       ? file_read(path, LARGEST_READ_BYTES, NULL)
					       : NULL;

		scan->read_files++;
		add_paths_in(scan, text ?: "");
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

	*surroundings = (struct surroundings){.folder = folder ? realpath(folder, NULL) : NULL};
	for (char **variable = environ; *variable; variable++)
		if (!text_starts_with(*variable, "OLDPWD="))
			add_paths_in(&scan, *variable);
	if (surroundings->folder) {
		add_parents(&scan, surroundings->folder);
		text_list_add(&surroundings->inner, surroundings->folder);
	}
	for (size_t i = 0; i < surroundings->inner.count; i++)
		scan_folder(&scan, surroundings->inner.items[i], i ? NULL : &surroundings->entries);
	text_index_free(&scan.outer);
	if (surroundings->entries.count > MOST_NAMES)
		text_list_free(&surroundings->entries);
	else if (folder)
		schema_start_list(&surroundings->entries);
}

void surroundings_free(struct surroundings *surroundings)
{
	free(surroundings->folder);
	text_list_free(&surroundings->entries);
	text_list_free(&surroundings->inner);
	text_list_free(&surroundings->outer);
}
