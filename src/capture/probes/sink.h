/* Where the records of one recording go. */
#pragma once

#include "capture/probes/tables.h"

/* A record lasts until the function returns. */
struct record_sink {
	void (*take)(const struct record *record, void *context);
	void (*take_file)(const struct file_record *record, void *context);
	/* Returns whether the link has ended, and may be forgotten. */
	bool (*take_link)(const struct link *link, void *context);
	void *context;
};

/*
 * Returns a sink for a recording that the kernel began with this record. A zeroed sink ends the
 * recording.
 */
typedef struct record_sink opt_in_handler(const struct record *first,
					  const struct recording_settings *settings, void *context);
