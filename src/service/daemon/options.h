#pragma once

#include "capture/probes/levels.h"

struct daemon_options {
	const char *socket_path, *off_switch;
	const char *cgroup;	     /* that it is confined to, or NULL */
	const char *opted_in_folder; /* NULL where processes cannot opt in */
	enum level opted_in_level;
	double max_recordings, max_bytes;		     /* of each user */
	const char *metrics_address, *token_path, *otlp_url; /* each may be NULL */
	double otlp_interval_s;
};
