/*
 * Chooses the name of a finished profile. It only ever replaces another profile or an empty file.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "host/schedulers/batch.h"

#define PROFILE_EXTENSION ".whorl"

/*
 * Identifies a file and its version, so that a change or a replacement is noticed. Zeroes for no
 * file.
 */
struct file_stamp {
	int64_t inode, size, modified_ns;
};

struct output {
	char *path;		    /* ends in a slash while only its folder is known */
	bool is_named;		    /* the user named this very file */
	struct file_stamp replaced; /* what was there when they did */
};

/* JOB.STEP.NODE.whorl, or outside a batch job LABEL.TIME.NODE.whorl. */
char *output_name(const struct batch_job *batch, const char *label);
/* Makes the text safe to use as one of those parts. */
char *output_name_part(const char *text);
/* The folder that a pattern names: %u is the user and %j the job. It is absolute. */
char *output_folder(const char *pattern, const char *job_id);
/* Whether what -o gave, which may be NULL, is a folder. */
bool output_is_folder(const char *named);

/* Fails unless a profile may go where -o says. It makes a missing folder, and nothing else. */
bool output_choose(struct output *output, const char *named, struct error *error);
/*
 * Creates a temporary file beside the output, to be filled and renamed. Returns its descriptor, or
 * -1.
 */
int output_begin(const struct output *output, char **temporary);
/* Renames it, with a number if the name is taken. Returns the path that it got, or sets errno. */
char *output_settle(const struct output *output, const char *temporary);
void output_free(struct output *output);
