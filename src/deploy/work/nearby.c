#include "deploy/work/nearby.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "deploy/work/tree.h"

#define MOST_NAMES 1000
#define MOST_FOLDERS 2000
#define MOST_READ_FILES 200
#define LARGEST_READ_BYTES (64 << 10)
#define SEPARATORS " \t\r\n\"'`;|&()<>=,:[]{}"

struct survey {
	struct nearby *nearby;
	ARRAY(char *) queue; /* the nearest come first */
	size_t entries, read_files;
};

void nearby_add_parents(json_t *folders, const char *path)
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
	AUTO_FREE char *words = alloc_string(text);

	for (char *rest = words, *word;
	     json_object_size(folders) < MOST_FOLDERS && (word = strsep(&rest, SEPARATORS));) {
		AUTO_FREE char *inside = *word == '/' ? alloc_printf("%s/", word) : NULL;

		if (inside)
			nearby_add_parents(folders, inside);
	}
}

static void survey_entry(struct survey *survey, const char *folder, const struct dirent *entry)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", folder, entry->d_name);
	bool may_read = survey->read_files < MOST_READ_FILES;
	struct stat status;

	if ((!may_read && entry->d_type == DT_REG) || lstat(path, &status))
		return;
	if (S_ISDIR(status.st_mode) && survey->queue.count < MOST_FOLDERS) {
		array_push(&survey->queue, {TAKE(path)});
	} else if (S_ISREG(status.st_mode) && may_read) {
		AUTO_FREE char *text = status.st_size <= LARGEST_READ_BYTES
					       ? file_read(path, LARGEST_READ_BYTES, NULL)
					       : NULL;

		survey->read_files++;
		add_paths_in(survey->nearby->folders, text ?: "");
	}
}

/* `names` gets those in it, unless it is NULL. */
static void survey_folder(struct survey *survey, const char *folder, json_t *names)
{
	DIR *entries = opendir(folder);

	for (const struct dirent *entry;
	     entries && survey->entries++ < TREE_MOST_ENTRIES && (entry = readdir(entries));) {
		if (*entry->d_name == '.' ||
		    text_is_in(entry->d_name, NAME_LIST("whorl-runs", "__pycache__")))
			continue;

		AUTO_FREE char *name = text_valid(entry->d_name);

		if (names)
			json_object_set_new(names, name, json_true());
		survey_entry(survey, folder, entry);
	}
	if (entries)
		closedir(entries);
}

void nearby_find(struct nearby *nearby, const char *folder)
{
	struct survey survey = {.nearby = nearby};
	AUTO_JSON json_t *names = json_object();

	*nearby = (struct nearby){folder ? realpath(folder, NULL) : NULL, .folders = json_object()};
	for (char **variable = environ; *variable; variable++)
		if (!text_starts_with(*variable, "OLDPWD="))
			add_paths_in(nearby->folders, *variable);
	if (nearby->folder) {
		nearby_add_parents(nearby->folders, nearby->folder);
		array_push(&survey.queue, {alloc_string(nearby->folder)});
	}
	for (size_t i = 0; i < survey.queue.count; i++)
		survey_folder(&survey, survey.queue.items[i], i ? NULL : names);
	array_each (inner, &survey.queue) {
		json_object_set_new_nocheck(nearby->folders, *inner, json_true());
		free(*inner);
	}
	array_free(&survey.queue);
	if (folder && json_object_size(names) <= MOST_NAMES)
		nearby->entries = json_incref(names);
}

void nearby_free(struct nearby *nearby)
{
	free(nearby->folder);
	json_decref(nearby->entries);
	json_decref(nearby->folders);
}
