/* The folder of one run: its script, log and profile, what was planned, and how it ended. */
#pragma once

#include "deploy/runs/run_record.h"
#include "model/fingerprint.h"
#include "store/folder.h"

#define RUN_LOG "log"
#define RUN_PROFILE "job.whorl"
/*
 * The job's name, command and request, for its profile. The script passes the path in a variable,
 * because a node may have an older whorl, which would refuse an unknown option.
 */
#define RUN_DESCRIPTION "description" /* with .json, `whorl list` would take it for a run */
#define DESCRIPTION_VARIABLE "WHORL_DEPLOYED"
/* The script writes its exit code, its last step and its elapsed seconds here. */
#define RUN_STATUS "status"
#define RUN_CANCELLED "cancelled"
/* The files that changed between submission and start, one per line. */
#define RUN_CHANGED "changed"
/* Holds a trial's copy of the working folder under its absolute path, so that .. still works. */
#define RUN_SANDBOX "private"

/* The files through which whorl and a first stage coordinate a move. */
#define RUN_MOVE "move"	    /* whorl requests a checkpoint */
#define RUN_FROZEN "frozen" /* the checkpoint is written */
#define RUN_OWNER "owner"   /* a symbolic link that says who may continue */
#define RUN_MOVED "moved"   /* another run has the job */
#define OWNER_ORIGINAL "original"
#define OWNER_COPY "copy"
#define STATUS_MOVED 75

struct run_folder {
	char *path;
	struct run_record record;
	bool has_ended, is_cancelled, has_moved;
	int exit_code, step;
	double elapsed_s;
};

/* A job's runs are in the folders STEM.1, STEM.2 and so on. */
char *run_stem(const struct job_file *job);
/* The folders of those runs, the newest first. */
text_list run_list_folders(const char *stem);
/* The folder of the next run. With `creates` it is created, so no other run can get it. */
char *run_next_path(const char *stem, bool creates, struct error *error);
/* The job file's path for a record: relative to `base` if it lies there. NULL for a pipe. */
char *run_job_file(const struct job_file *job);

/* Close the run afterwards, whatever the outcome. */
bool run_open(struct run_folder *run, const char *path, struct error *error);
/* Skips the runs of other job files that have the same name. */
bool run_open_newest(struct run_folder *run, const struct job_file *job, struct error *error);
/* Replaces a first stage that has moved by the newest run that continued it. */
void run_follow_moves(struct run_folder *run);
/* Checks again whether it has ended. */
void run_refresh(struct run_folder *run);
void run_close(struct run_folder *run);

bool run_write(const struct run_folder *run, const char *name, const char *text,
	       struct error *error);
bool run_save_record(const struct run_folder *run, struct error *error);
/* NULL if it left no readable profile. */
struct fingerprint *run_fingerprint(const struct run_folder *run);
/* Whether the owner link in a first stage's folder points to `owner`. */
bool run_is_owned_by(const char *first_path, const char *owner);
