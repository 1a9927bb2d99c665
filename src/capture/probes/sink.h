/* Where the records of one recording go. */
#pragma once

#include "capture/probes/tables.h"

/* A record lasts until the function returns. */
struct record_sink {
	void (*take)(const struct record *record, void *context);
	void (*take_file)(const struct file_record *record, void *context);
	/* Returns whether the link is over, and may be forgotten. */
	bool (*take_link)(const struct link *link, void *context);
	void *context;
};

/* Gives a sink for a recording that the kernel has begun with this record. All zeroes ends it. */
typedef struct record_sink opt_in_handler(const struct record *first,
					  const struct recording_settings *settings, void *context);
