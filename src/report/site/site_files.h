/*
 * The files of a site. The last line of each has its name and a stamp, which is a hash of what it
 * was made from. That line tells whorl's files from others, and current files from stale ones, so
 * no list of files can get out of step with them.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text_index.h"

#define SITE_INDEX "index.html"

struct site_tally {
	size_t jobs, users;
	size_t reports;		 /* that the site has */
	size_t failed_reports;	 /* whose profiles cannot be read or analysed */
	size_t pending_reports;	 /* that are left for the next run */
	size_t written, removed; /* files */
};

struct site_folder {
	int file; /* open, so that no path is resolved a second time */
	struct site_tally *tally;
};

typedef void site_file_writer(FILE *stream, const void *context);

/* 0 if the file is missing, or is not whorl's. */
uint64_t site_file_stamp(const struct site_folder *folder, const char *name);
/*
 * Replaces the file atomically, unless it has that stamp already. Only its owner may read it. Fails
 * with EEXIST if the name belongs to a file that is not whorl's.
 */
bool site_file_update(const struct site_folder *folder, const char *name, uint64_t stamp,
		      site_file_writer *write, const void *context, struct error *error);
/* Removes whorl's files but those in `kept`, and what an interrupted run left. */
void site_folder_sweep(const struct site_folder *folder, const struct text_index *kept);
/*
 * Opens a subfolder, which must be the caller's and no link, and if `creates` makes it or
 * narrows it to that mode. Returns -1 and sets errno on failure.
 */
int site_folder_open(int parent, const char *name, mode_t mode, bool creates);
/* Adds a text to a stamp. The result is never 0. */
uint64_t site_stamp(uint64_t stamp, const char *text);
/* Makes any text safe as a file name and in a URL. Different texts give different names. */
char *site_safe_name(const char *text);
