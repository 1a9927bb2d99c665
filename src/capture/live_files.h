/*
 * The files through which a running recording is seen from other nodes, beside its profile:
 *
 *   MEMBER.running                 its summary, by which it is found
 *   .whorl-live-JOB.ATTEMPT.UID/   0700, shared by the job's recordings
 *       request                    grows by a byte with each request
 *       MEMBER.member              empty: this recording answers requests
 *       MEMBER.snapshot            its latest answer
 *
 * MEMBER is JOB.STEP.NODE.ATTEMPT-PID. A link in the spool leads to the first file, so that whoever
 * delivers the profile can remove them all.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define RUNNING_EXTENSION ".running"
#define MEMBER_EXTENSION ".member"
#define SNAPSHOT_EXTENSION ".snapshot"
#define LIVE_REQUEST "request"

/* A younger recording has no such files. */
#define LIVE_FROM_S 5
/*
 * Recordings look for a request at multiples of this in Unix time, so that all nodes' snapshots are
 * of one moment.
 */
#define LIVE_POLL_S 5

struct live_member {
	char *name, *job, *step, *node;
	long attempt;
};

/* From the name or path of one of its files. Free it whatever the outcome. */
bool live_member_parse(struct live_member *member, const char *path, const char *extension);
void live_member_free(struct live_member *member);
/* The path of the job's shared folder. `beside` is a file in the profile's folder. */
char *live_folder_path(const char *beside, const struct live_member *member, uid_t owner);
/* -1 unless it is a folder that only its owner can use. */
int live_folder_open(const char *path, uid_t owner);
/* The part of each period over which that many nodes spread their looks. */
double live_spread_s(double nodes);

/* Notes in the spool where the files of the profile with that absolute path will be. */
bool live_files_note(const char *spooled, const char *destination, long attempt);
/* The path of the summary, or NULL if there is no note. */
char *live_files_noted(const char *spooled);
/* An empty file in the spool, or one that is to be replaced, in which snapshots are made. */
char *live_files_scratch(const char *spooled);
/* Removes the recording's files, and the job's folder if it was the last to use it. */
void live_files_remove(const char *spooled);
