/* Asks the recordings of a running job for snapshots, through the job's folder. */
#pragma once

#include "base/text_list.h"
#include "capture/live_files.h"

struct live_question {
	const char *folder; /* see live_folder_path */
	uid_t owner;
	const char *step;		  /* or NULL for all */
	bool (*has_ended)(void *context); /* called once, if nothing answers at first */
	void *context;
};

/* A zeroed one is empty. */
struct live_answers {
	char *temporary;     /* the folder of the snapshots */
	text_list snapshots; /* their paths */
	text_list silent;    /* nodes with a recording that gave none */
	double as_of_s;	     /* the oldest one has the job until at least then, in Unix time */
};

/* A recording that ends meanwhile is in neither list: its profile has been delivered. */
void live_ask(const struct live_question *question, struct live_answers *answers);
/* Also removes the snapshots. */
void live_answers_free(struct live_answers *answers);
/* For a job that has ended without removing its folder. */
void live_folder_clear(const char *path, uid_t owner);
