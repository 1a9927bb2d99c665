/* Takes records out of the ring buffers and the kernel's tables, and passes them to the sinks. */
#pragma once

#include "base/error.h"
#include "host/process.h"

struct probes;

void probes_collect(struct probes *probes);
/* Requests the recording's threads and links, and each open file that was used since then. */
void probes_ask(struct probes *probes, uint32_t id, int64_t since_ns);
/* Also passes on what was asked for. */
void probes_collect_all(struct probes *probes);
/* Follows running processes from now on, unless another recording does. */
bool probes_adopt(struct probes *probes, uint32_t recording, const pid_list *pids,
		  struct error *error);
