/* Throttled time is run-queue wait too, so the rule for that must know of it. */
#pragma once

#include "base/text.h"
#include "model/fingerprint.h"

/* A thread that waits for a CPU holds up all that wait for it. */
#define SYMPTOMS_OF_CPU_SHORTAGE NAME_LIST("thread-waits", "imbalance", "mpi-overhead", "serial-phase", "idle-cores")

/* Whether a cgroup's CPU quota explains the run-queue wait. */
bool job_is_throttled(const struct fingerprint *fingerprint);
