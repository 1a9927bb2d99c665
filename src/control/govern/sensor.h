/* Turns a container's counters into samples for its controller, and totals for its metrics. */
#pragma once

#include "control/govern/config.h"
#include "control/govern/controller.h"
#include "control/govern/responses.h"
#include "host/cpu_cgroup.h"

struct sensor_reading {
	double time_s;
	struct cpu_reading cpu;
	const struct served *served; /* NULL if the probes are not loaded */
	bool has_waits, has_responses;
};

struct sensor_period {
	double seconds, used_s, waited_s, pressure_s, throttled_s, answers, overlapped;
	struct response_histogram responses;
};

/* All zeroes is the initial state. */
struct sensor {
	struct sensor_reading last;
	struct served served;		/* at the last reading */
	struct sensor_period evaluated; /* since the goal was last checked */
	struct sensor_period recent[2]; /* the last complete window, and the current one */
	struct sensor_period whole;
	double pending;
	double silent_s;	 /* for how long requests have been pending with no answer */
	double overlapped_share; /* of recent answers */
	bool is_overlapping;
	double measure; /* at the last check: a response time, or a share of waiting */
};

/* Returns false at the first reading, since there is no earlier one to subtract. */
bool sensor_update(struct sensor *sensor, const struct container_config *settings,
		   const struct sensor_reading *reading, struct control_sample *sample);
/* Whether requests overlapped so often that replies may be matched with the wrong ones. */
bool sensor_is_ambiguous(const struct sensor_period *period,
			 const struct container_config *settings);
