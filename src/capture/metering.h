/* Keeps a job's running totals for the daemon's metrics. */
#pragma once

#include "capture/job/job.h"
#include "capture/source.h"
#include "host/schedulers/batch.h"

struct metering {
	struct job *job;
	struct meters meters;
};

/* `metering` may not move. */
void metering_start(struct metering *metering, struct job *job);
void metering_publish(struct metering *metering, const struct batch_job *batch,
		      struct record_source *source);
