#include "store/finalize.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "analysis/analysis.h"
#include "base/log.h"
#include "store/isolated_analysis.h"
#include "store/summary.h"

/* Analysing a larger profile only for its summary would delay the end of the job too much. */
#define LARGEST_QUIET_BYTES (8 << 20)
/* A generous estimate of the memory that the analysis takes. */
#define HEAP_BYTES_PER_PROFILE_BYTE 10

static int64_t size_of(const char *path, const struct user *owner)
{
	struct stat status;

	user_enter(owner);

	int64_t bytes = stat(path, &status) ? INT64_MAX : status.st_size;

	user_leave(owner);
	return bytes;
}

struct fingerprint *finalize_profile(const char *path, const struct user *owner,
				     const struct libraries *libraries, bool wants_report,
				     struct error *error)
{
	bool is_folded = false;
	struct fingerprint *fingerprint =
		wants_report || size_of(path, owner) <= LARGEST_QUIET_BYTES
			? isolated_analyse(path, owner, libraries, &is_folded, error)
			: NULL;

	if (fingerprint && is_folded && wants_report)
		log_warning("to fit in memory, this report groups some files by directory; `whorl "
			    "report` lists them separately");
	/* Exceeding the job's file size limit here must not change whorl's exit status. */
	signal(SIGXFSZ, SIG_IGN);

	struct profile_writer *writer = profile_reopen(path, owner);

	if (fingerprint && !is_folded)
		summary_store(writer, fingerprint);
	profile_finalize(writer);
	profile_close(writer);
	return fingerprint;
}

struct fingerprint *finalize_in_recorder(struct profile_writer *writer, const char *path,
					 const struct user *owner,
					 const struct libraries *libraries, int64_t spare_bytes)
{
	if (size_of(path, owner) >
	    MIN(spare_bytes / HEAP_BYTES_PER_PROFILE_BYTE, LARGEST_QUIET_BYTES))
		return NULL;
	isolated_limit_heap(spare_bytes);

	/* It is not freed, since the process is about to exit. */
	static struct profile *profile;

	profile = profile_read_back(writer, &(struct error){0});
	if (!profile)
		return NULL;

	struct fingerprint *fingerprint = analysis_fingerprint(profile, libraries);

	summary_store(writer, fingerprint);
	profile_finalize(writer);
	return fingerprint;
}

void finalize_quietly(const char *path, const struct user *owner, const struct libraries *libraries)
{
	struct fingerprint *fingerprint =
		finalize_profile(path, owner, libraries, false, &(struct error){0});

	fingerprint_free(&fingerprint);
}
