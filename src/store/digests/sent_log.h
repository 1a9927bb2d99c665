/*
 * The jobs that digests have been sent for. It needs no lock, and is no part of the index.
 *
 *   FOLDER/alice/1, 2, ...   one file for each message, with a line "START ID" for each job
 *
 * A sender reads files 1 to N, and makes N+1 by link() before it sends. link() is atomic on NFS
 * too, so of two senders that read the same files, only one may go on. No number is used twice.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "store/jobs/job_filter.h"

#define SENT_LOG_NAME ".digests"

struct sent_job {
	uint64_t id_hash;
	double start_s;
};

/* One user's part of the log. */
struct sent_jobs {
	ARRAY(struct sent_job) jobs;
	unsigned long messages;
};

/*
 * Opens the log in the store, or at `path` if that is not NULL. Unless `will_send`, it makes
 * nothing, and gives -1 without failing if there is no log that the caller may use.
 */
bool sent_log_open(int *log, const char *store, const char *path, bool will_send,
		   struct error *error);
/* `user` is a plain file name. Keeps only the jobs that could pass the filters. */
bool sent_jobs_read(struct sent_jobs *sent, int log, const char *user,
		    const job_filter_list *filters, struct error *error);
bool sent_jobs_have(const struct sent_jobs *sent, const struct job_row *job);
void sent_jobs_free(struct sent_jobs *sent);

/* The job's line, with its newline. */
char *sent_log_line(const struct job_row *job);
/* Fails with EEXIST if another sender has added a file since `sent` was read. */
bool sent_log_claim(int log, const char *user, const struct sent_jobs *sent, const char *lines,
		    struct error *error);
/* Takes back that claim, for a message that certainly was not sent. */
bool sent_log_release(int log, const char *user, const struct sent_jobs *sent, struct error *error);
