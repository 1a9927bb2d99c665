/*
 * Where a job's files lie in a store, which is a shared folder that the plug-in or the daemon
 * writes to:
 *
 *   DIR/alice/                                0700; alice.UID if another user took the name
 *   DIR/alice/1234xxx/                        a shard: jobs 1234000 to 1234999
 *   DIR/alice/1234xxx/1234567.0.node7.whorl   an array's tasks lie in the shard of the array's id
 *   DIR/alice/1234xxx/1234567_3.1235001.task  empty: that task has the id 1235001. The shard of
 *                                             that id has the same file.
 *   DIR/.owners/67/1234567                    empty: its owner has such a job. Only root reads it.
 *   DIR/NAME.whorl                            older profiles, and those that have no job id
 *
 * A file is only ever added to a shard or replaced by a rename, so that the shard's modification
 * time changes whenever a profile does.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#define LAYOUT_OWNERS ".owners"
#define LAYOUT_OWNER_BUCKETS 100
/* A job id may be used again by another user, once the scheduler's counter has wrapped. */
#define LAYOUT_OWNER_SLOTS 2
#define LAYOUT_TASK_EXTENSION ".task"

/* Many users may write to it, and none can remove another's files. */
static inline bool layout_is_shared(const struct stat *folder)
{
	return S_ISDIR(folder->st_mode) && folder->st_mode & S_ISVTX &&
	       folder->st_mode & (S_IWGRP | S_IWOTH);
}

/*
 * Whether the folder of owners was made by the plug-in or the daemon, and not by a user: it belongs
 * to a system account, or to nobody, which is what root becomes on NFS.
 */
static inline bool layout_is_of_service(const struct stat *folder)
{
	enum {
		FIRST_USER = 1000,
		NOBODY = 65534
	};

	return S_ISDIR(folder->st_mode) && !(folder->st_mode & (S_IWGRP | S_IWOTH)) &&
	       (folder->st_uid < FIRST_USER || folder->st_uid == NOBODY ||
		folder->st_uid == geteuid());
}

/* The number that a job id starts with, or -1. */
long long layout_job_number(const char *job_id);
/* The name of its shard, or NULL if it starts with no number. */
char *layout_shard(const char *job_id);
bool layout_is_shard(const char *name);
/* The account's name, or its number if it has none. */
char *layout_user_name(uid_t user);
/* Whether that user's folder could have this name. Only its owner tells whether it is. */
bool layout_is_named_for_user(const char *name, const char *user_name, uid_t user);
/* Relative to the store. */
char *layout_owner_mark(const char *job_id, int slot);
char *layout_task_mark(const char *array_id, const char *job_id);

/*
 * Makes the job's shard in the caller's folder, and the marks that lead to it. Returns the shard's
 * path. `job_id` starts with a number, and `array_id` is as in 25_1, or NULL.
 */
char *layout_claim(const char *store, const char *user_folder, const char *job_id,
		   const char *array_id);
/* If the profile lies in a shard, exempts the marks that lead to it from systemd-tmpfiles. */
void layout_keep_marks(const char *profile, const char *job_id, const char *array_id);
/* Whether the plug-in or the daemon has prepared the folder as a store. */
bool layout_has_owners(const char *folder);
/* The store that holds this folder, if it is a shard. Otherwise NULL. */
char *layout_store_of(const char *folder);
