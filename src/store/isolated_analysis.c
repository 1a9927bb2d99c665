#include "store/isolated_analysis.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/file.h"
#include "capture/memory_budget.h"
#include "model/folding.h"

/* Of the budget, for all but the names. */
#define OTHER_BYTES (20 << 20)
#define BYTES_PER_NAME 400
#define FEWEST_NAMES 10000
/* For what is not the heap: page tables, code, and the pages of the profile on their way in. */
#define MARGIN_BYTES (6 << 20)

/* It comes first in the pipe, and the fingerprint follows unless there is a cause. */
struct answer {
	bool is_folded;
	struct error error;
};

__attribute__((noreturn)) static void give_up(void)
{
	_exit(EXIT_FAILURE);
}

/* Jansson would leave out what it had no memory for. */
static void *allocate(size_t size)
{
	return alloc_resize(NULL, size, 1);
}

static void limit_heap(int64_t free_bytes)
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
	struct memory_budget budget;
	struct answer answer = {0};

	memory_budget_init(&budget, &(struct error){0});
	memory_budget_volunteer();
	limit_heap(MAX(budget.room.free_bytes, 0));
	user_enter(owner);

	struct profile *profile = folding_read(
		path, MAX((budget.allowed_bytes - OTHER_BYTES) / BYTES_PER_NAME, FEWEST_NAMES),
		&answer.error);
	json_t *fingerprint = profile ? legacy_analysis_fingerprint(profile, libraries) : NULL;

	/* SQLite reports a want of memory as it would any other failure. */
	if (strstr(answer.error.cause, "out of memory"))
		give_up();
	answer.is_folded = profile && profile_number(profile, "read_folded") > 0;
	fwrite(&answer, sizeof(answer), 1, pipe);
	json_dumpf(fingerprint, pipe, JSON_COMPACT);
	_exit(fclose(pipe) != 0);
}

json_t *isolated_analyse(const char *path, const struct user *owner,
			 const struct libraries *libraries, bool *is_folded, struct error *error)
{
	struct answer answer = {0};
	int ends[2];

	if (pipe2(ends, O_CLOEXEC)) {
		error_system(error, "cannot analyse the profile");
		return NULL;
	}

	AUTO_FCLOSE FILE *pipe = alloc_checked(fdopen(ends[0], "r"));
	pid_t helper = fork();

	if (!helper) {
		close(ends[0]);
		analyse(path, owner, libraries, alloc_checked(fdopen(ends[1], "w")));
	}
	close(ends[1]);

	json_t *fingerprint = fread(&answer, sizeof(answer), 1, pipe) && !*answer.error.cause
				      ? json_loadf(pipe, JSON_ALLOW_NUL, NULL)
				      : NULL;

	if (helper > 0)
		waitpid(helper, NULL, 0);
	*is_folded = answer.is_folded;
	*error = answer.error;
	if (fingerprint || *error->cause)
		return fingerprint;
	error_set(error, "cannot analyse the profile within the job's limits");
	error_remedy(error, "It is whole: run `whorl report` on it outside the job.");
	return NULL;
}
