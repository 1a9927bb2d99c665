#include "store/jobs/index/changes.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "base/hash.h"
#include "model/pinned.h"
#include "store/folder.h"
#include "store/jobs/index/ledger.h"
#include "store/layout.h"
#include "store/live/running_summary.h"

/*
 * A folder that changed this recently may change again within the same tick of the file server's
 * clock, and its times would not show that.
 */
#define SETTLING_S 5
#define DEEPEST_FOLDER 24

struct store_walk {
	struct store_changes *changes;
	const struct catalog *catalog;
	const struct open_store *store;
	bool *is_seen; /* for each of the catalog's origins */
	time_t settled_s;
	uid_t caller;
};

/* The device is left out, since each client of a network file system numbers it differently. */
uint64_t changes_stamp(const struct stat *status, uint64_t salt)
{
	const uint64_t parts[] = {status->st_ino,	  status->st_size,
				  status->st_ctim.tv_sec, status->st_ctim.tv_nsec,
				  status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
				  status->st_uid,	  status->st_mode};

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		salt = hash_number(salt, parts[i]);
	return salt | 1;
}

static void change_free(struct origin_change *change)
{
	free(change->now.path);
	array_each (file, &change->files)
		free(file->name);
	array_free(&change->files);
}

static struct origin_change change_of(const char *path, const struct index_origin *known)
{
	return (struct origin_change){.now = {alloc_string(path), .listing = 1,
					      .salt = known ? known->salt : 0, .low = INT64_MAX,
					      .high = -1}};
}

static void add_file(struct origin_change *change, const char *name, const struct stat *status)
{
	uint64_t stamp = changes_stamp(status, change->now.salt);

	array_push(&change->files, {alloc_string(name), .stamp = stamp});
	change->now.listing += hash_name(stamp, name, strlen(name)) << 1;
}

static int compare_files(const void *first, const void *second)
{
	return strcmp(((const struct listed_file *)first)->name,
		      ((const struct listed_file *)second)->name);
}

/* Takes over the change, unless there is none. */
static void record(struct store_walk *walk, struct origin_change *change,
		   const struct index_origin *known)
{
	if (known)
		walk->is_seen[known - walk->catalog->origins.items] = true;
	change->has_same_files = known && known->listing == change->now.listing;
	if (change->has_same_files && known->stamp == change->now.stamp &&
	    known->has_subfolders == change->now.has_subfolders)
		return;
	array_sort(&change->files, compare_files);
	array_push(&walk->changes->origins, *change);
	*change = (struct origin_change){0};
}

static bool is_private_to_another(const struct store_walk *walk, const struct stat *status)
{
	return walk->caller && status->st_uid != walk->caller &&
	       !(status->st_mode & (S_IRGRP | S_IROTH));
}

static void read_running(struct store_walk *walk, struct origin_change *change, int folder,
			 const char *name)
{
	AUTO_FREE char *path = alloc_printf(PINNED_PREFIX "%d/%s", folder, name);
	struct stat status;
	double expires_s;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) ||
	    is_private_to_another(walk, &status))
		return;

	CLEANUP(summary_free) struct run_summary *run = running_summary_read(path, &expires_s);

	if (!run || expires_s < (double)time(NULL))
		return;
	change->now.stamp = 0;
	run->row.path = alloc_printf("%s%s", change->now.path, name);
	if (change->is_shared)
		owners_attribute(walk->store->owners, run, status.st_uid);
	sources_add_run(&walk->changes->running, run);
}

/* Only the caller's own links are followed, and only to files. */
static void list_file(struct store_walk *walk, struct origin_change *change, int folder,
		      const char *name)
{
	const char *dot = strrchr(name, '.') ?: "";
	bool is_profile = !strcasecmp(dot, ".whorl");
	struct stat status;

	if (!strcmp(dot, RUNNING_EXTENSION))
		read_running(walk, change, folder, name);
	if ((!is_profile && strcasecmp(dot, ".json") != 0) ||
	    (!strcmp(name, RUN_RECORD) && !faccessat(folder, RUN_SCRIPT, F_OK, 0)))
		return;
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW)) {
		change->now.stamp = 0;
		return;
	}
	if (S_ISLNK(status.st_mode) && status.st_uid == walk->caller) {
		change->now.stamp = 0;
		if (fstatat(folder, name, &status, 0))
			return;
	}
	if (!S_ISREG(status.st_mode) || is_private_to_another(walk, &status))
		return;
	walk->changes->profiles += is_profile || isdigit((unsigned char)*name);
	add_file(change, name, &status);
}

static bool is_folder(int folder, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return !fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
	       S_ISDIR(status.st_mode);
}

static void note_failure(struct store_walk *walk, const char *path)
{
	if (!walk->changes->unreadable_folders++)
		error_system(&walk->changes->first_failure, "cannot read '%s/%s'",
			     walk->store->path, path);
}

struct folder_visit {
	int parent;
	const char *name, *path;
	int depth;
	bool is_shared;
};

static void visit_folder(struct store_walk *walk, const struct folder_visit *visit);

/* A folder with subfolders is always read, for their names. Its files are listed if it changed. */
/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_FOLDER bounds it */
static bool read_folder(struct store_walk *walk, const struct folder_visit *visit, DIR *folder,
			struct origin_change *change, bool lists_files)
{
	for (const struct dirent *entry; (errno = 0, entry = readdir(folder));) {
		if (*entry->d_name == '.')
			continue;
		if (!is_folder(dirfd(folder), entry)) {
			if (lists_files)
				list_file(walk, change, dirfd(folder), entry->d_name);
			continue;
		}

		AUTO_FREE char *path = alloc_printf("%s%s/", visit->path, entry->d_name);

		change->now.has_subfolders = true;
		if (visit->depth < DEEPEST_FOLDER)
			visit_folder(walk,
				     &(struct folder_visit){dirfd(folder), entry->d_name, path,
							    visit->depth + 1, change->is_shared});
	}
	return !errno;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void visit_folder(struct store_walk *walk, const struct folder_visit *visit)
{
	const struct index_origin *known = catalog_origin(walk->catalog, visit->path);
	struct stat status;

	if (fstatat(visit->parent, visit->name, &status, AT_SYMLINK_NOFOLLOW)) {
		if (errno != ENOENT)
			note_failure(walk, visit->path);
		return;
	}

	uint64_t stamp = changes_stamp(&status, 0);
	bool is_same = known && known->stamp == stamp;

	if (is_same)
		walk->is_seen[known - walk->catalog->origins.items] = true;
	if ((is_same && !known->has_subfolders) || is_private_to_another(walk, &status))
		return;

	int descriptor =
		openat(visit->parent, visit->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (descriptor < 0) {
		if (errno != ENOENT && (!walk->caller || !visit->is_shared || errno != EACCES))
			note_failure(walk, visit->path);
		return;
	}

	DIR *folder = alloc_checked(fdopendir(descriptor));
	CLEANUP(change_free) struct origin_change change = change_of(visit->path, known);

	change.now.stamp = status.st_ctime < walk->settled_s ? stamp : 0;
	change.is_shared =
		visit->is_shared || layout_is_shared(&status) || status.st_mode & S_IWOTH;
	if (!read_folder(walk, visit, folder, &change, !is_same)) {
		note_failure(walk, visit->path);
		change.now.stamp = 0;
	}
	closedir(folder);
	if (!is_same)
		record(walk, &change, known);
}

static void visit_file(struct store_walk *walk, const char *path, int folder, const char *name)
{
	const struct index_origin *known = catalog_origin(walk->catalog, path);
	CLEANUP(change_free) struct origin_change change = change_of(path, known);
	struct stat status;

	if (fstatat(folder, name, &status, 0) || !S_ISREG(status.st_mode))
		return;
	add_file(&change, name, &status);
	record(walk, &change, known);
}

static int compare_changes(const void *first, const void *second)
{
	return strcmp(((const struct origin_change *)first)->now.path,
		      ((const struct origin_change *)second)->now.path);
}

void changes_find(struct store_changes *changes, const struct open_store *store,
		  const struct catalog *catalog)
{
	AUTO_FREE bool *is_seen = alloc_zeroed(catalog->origins.count + 1, sizeof(*is_seen));
	AUTO_TEXT_LIST text_list periods = ledger_list(store->ledger);
	struct store_walk walk = {changes,  catalog, store, is_seen, time(NULL) - SETTLING_S,
				  geteuid()};

	if (store->only)
		visit_file(&walk, "", store->folder, store->only);
	else
		visit_folder(&walk, &(struct folder_visit){store->folder, ".", .path = "",
							   .is_shared = !walk.caller});
	array_each (name, &periods) {
		AUTO_FREE char *path = alloc_printf(LEDGER_ORIGIN "%s", *name);

		visit_file(&walk, path, store->ledger, *name);
	}
	array_each (origin, &catalog->origins)
		if (!is_seen[origin - catalog->origins.items])
			array_push(&changes->origins, change_of(origin->path, origin))->is_gone =
				true;
	array_sort(&changes->origins, compare_changes);
}

struct origin_change *changes_origin(const struct store_changes *changes, const char *path)
{
	return changes->origins.count ? bsearch(&(struct origin_change){.now.path = (char *)path},
						changes->origins.items, changes->origins.count,
						sizeof(struct origin_change), compare_changes)
				      : NULL;
}

struct listed_file *changes_file(const struct origin_change *change, const char *name)
{
	return change->files.count
		       ? bsearch(&(struct listed_file){.name = (char *)name}, change->files.items,
				 change->files.count, sizeof(struct listed_file), compare_files)
		       : NULL;
}

void changes_free(struct store_changes *changes)
{
	array_each (change, &changes->origins)
		change_free(change);
	array_free(&changes->origins);
	sources_free(&changes->running);
	*changes = (struct store_changes){0};
}
