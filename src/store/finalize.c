#include "store/finalize.h"

#include <signal.h>
#include <sys/stat.h>

#include "base/log.h"
#include "store/isolated_analysis.h"
#include "store/summary.h"

/* Analysing a larger profile only for its summary would delay the end of the job too much. */
#define LARGEST_QUIET_BYTES (8 << 20)

struct fingerprint *finalize_profile(const char *path, const struct user *owner,
				     const struct libraries *libraries, bool wants_report,
				     struct error *error)
{
	struct stat status;

	user_enter(owner);

	bool is_small = !stat(path, &status) && status.st_size <= LARGEST_QUIET_BYTES;
	bool is_folded = false;

	user_leave(owner);

	struct fingerprint *fingerprint =
		wants_report || is_small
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

void finalize_quietly(const char *path, const struct user *owner, const struct libraries *libraries)
{
	struct fingerprint *fingerprint =
		finalize_profile(path, owner, libraries, false, &(struct error){0});

	fingerprint_free(&fingerprint);
}
