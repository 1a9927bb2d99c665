#include "base/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

static int64_t offset_ns;

static ino_t namespace_at(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

/*
 * The file describes the namespace that a process's children get. Older kernels leave the program
 * that `unshare` executes outside that one, in the namespace that its parent gave it.
 */
static void read_offset(void)
{
	bool has_entered = namespace_at("/proc/self/ns/time") ==
			   namespace_at("/proc/self/ns/time_for_children");
	AUTO_FREE char *text = has_entered ? file_text("/proc/self/timens_offsets")
					   : file_text("/proc/%d/timens_offsets", getppid());
	char *at = text ? strstr(text, "monotonic") : NULL;

	if (!has_entered)
		pthread_atfork(NULL, NULL, read_offset);
	if (!at)
		return;
	offset_ns = strtoll(at + strlen("monotonic"), &at, 10) * SECOND_NS;
	offset_ns += strtoll(at, NULL, 10);
}

int64_t clock_now_ns(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_offset);
	return (clock_read_ns(CLOCK_MONOTONIC) - offset_ns) * CLOCK_RATE;
}
