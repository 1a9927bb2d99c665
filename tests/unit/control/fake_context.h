/* A context whose clock moves only when the test says so, and whose log the test can search. */
#pragma once

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "control/context.h"
#include "host/tree.h"

static double fake_now_s;

static inline int64_t fake_clock_ns(clockid_t clock)
{
	return (int64_t)(fake_now_s * SECOND_NS) +
	       (clock == CLOCK_REALTIME ? 1000000000 * SECOND_NS : 0);
}

/* Close its log afterwards. */
static inline struct control_context fake_context(void)
{
	fake_now_s = 1000;
	return (struct control_context){fake_clock_ns, .log = memfd_create("log", MFD_CLOEXEC),
					.logs_json = true};
}

/* How often the text occurs in the log. */
static inline int count_logged(const struct control_context *context, const char *text)
{
	AUTO_FREE char *log = file_text("/proc/self/fd/%d", context->log);
	int count = 0;

	for (const char *at = log; at && (at = strstr(at, text)); at++)
		count++;
	return count;
}

#define ACTION(name) "\"action\": \"" name "\""
