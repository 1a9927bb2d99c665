#include "store/isolated_analysis.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/file.h"
#include "capture/memory_limit.h"
#include "model/folding.h"
#include "model/schema/reader.h"
#include "model/schema/writer.h"

/* The part of the memory limit that is kept for everything but file names. */
#define OTHER_BYTES (20 << 20)
#define BYTES_PER_NAME 400
#define FEWEST_NAMES 10000
/* For memory outside the heap: page tables, code, and the profile's page cache. */
#define MARGIN_BYTES (6 << 20)

/* The child sends this first. Unless it holds an error, the fingerprint follows as JSON. */
struct analysis_reply {
	bool is_folded;
	struct error error;
};

__attribute__((noreturn)) static void give_up(void)
{
	_exit(EXIT_FAILURE);
}

/* Jansson would otherwise silently omit values that it cannot allocate. */
static void *allocate(size_t size)
{
	return alloc_resize(NULL, size, 1);
}

void isolated_limit_heap(int64_t free_bytes)
{
	AUTO_FREE char *status = file_text("/proc/self/status");
	struct rlimit limit;
	uint64_t kibibytes;

	alloc_on_failure(give_up);
	json_set_alloc_funcs(allocate, free);
	if (free_bytes == NO_MEMORY_LIMIT || !file_field(status, "VmData", &kibibytes) ||
	    getrlimit(RLIMIT_DATA, &limit))
		return;
	limit.rlim_cur = MIN(limit.rlim_cur,
			     (kibibytes << 10) + MAX(free_bytes - MARGIN_BYTES, free_bytes / 2));
	setrlimit(RLIMIT_DATA, &limit);
}

__attribute__((noreturn)) static void analyse(const char *path, const struct user *owner,
					      const struct libraries *libraries, FILE *pipe)
{
	struct memory_limit limit;
	struct analysis_reply reply = {0};

	memory_limit_init(&limit, &(struct error){0});
	memory_limit_raise_oom_score();
	isolated_limit_heap(MAX(limit.headroom.free_bytes, 0));
	user_enter(owner);

	struct profile *profile = folding_read(
		path, MAX((limit.allowed_bytes - OTHER_BYTES) / BYTES_PER_NAME, FEWEST_NAMES),
		&reply.error);
	struct fingerprint *fingerprint = profile ? analysis_fingerprint(profile, libraries) : NULL;

	/* SQLite reports running out of memory like any other error. */
	if (strstr(reply.error.cause, "out of memory"))
		give_up();
	reply.is_folded = profile && profile_number(profile, "read_folded") > 0;
	fwrite(&reply, sizeof(reply), 1, pipe);
	if (fingerprint)
		json_dumpf(schema_to_sparse_json(fingerprint_schema(), fingerprint), pipe,
			   JSON_COMPACT);
	_exit(fclose(pipe) != 0);
}

static struct fingerprint *receive_fingerprint(FILE *pipe, const char *path, struct error *error)
{
	AUTO_JSON json_t *json = json_loadf(pipe, 0, NULL);
	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_new();
	CLEANUP(schema_reader_free) struct schema_reader reader = {.file = path, .error = error};

	return json && schema_read(&reader, fingerprint_schema(), fingerprint, json)
		       ? TAKE(fingerprint)
		       : NULL;
}

struct fingerprint *isolated_analyse(const char *path, const struct user *owner,
				     const struct libraries *libraries, bool *is_folded,
				     struct error *error)
{
	struct analysis_reply reply = {0};
	int ends[2];

	if (pipe2(ends, O_CLOEXEC)) {
		error_system(error, "cannot analyse the profile");
		return NULL;
	}

	AUTO_FCLOSE FILE *pipe = alloc_checked(fdopen(ends[0], "r"));
	pid_t child = fork();

	if (!child) {
		close(ends[0]);
		analyse(path, owner, libraries, alloc_checked(fdopen(ends[1], "w")));
	}
	close(ends[1]);

	struct fingerprint *fingerprint =
		fread(&reply, sizeof(reply), 1, pipe) && !*reply.error.cause
			? receive_fingerprint(pipe, path, &reply.error)
			: NULL;

	if (child > 0)
		waitpid(child, NULL, 0);
	*is_folded = reply.is_folded;
	*error = reply.error;
	if (fingerprint || *error->cause)
		return fingerprint;
	error_set(error, "cannot analyse the profile within the job's limits");
	error_remedy(error, "The profile is complete. Run `whorl report` on it outside the job.");
	return NULL;
}
