#include "store/finalize.h"

#include <signal.h>
#include <sys/stat.h>

#include "base/log.h"
#include "store/isolated_analysis.h"
#include "store/summary.h"

/* The summary of a larger profile is not worth holding up the end of a job for. */
#define LARGEST_UNWANTED_BYTES (8 << 20)

json_t *finalize_profile(const char *path, const struct user *owner,
			 const struct libraries *libraries, bool is_wanted, struct error *error)
{
	struct stat status;

	user_enter(owner);

	bool is_small = !stat(path, &status) && status.st_size <= LARGEST_UNWANTED_BYTES;
	bool is_folded = false;

	user_leave(owner);

	json_t *fingerprint = is_wanted || is_small
				      ? isolated_analyse(path, owner, libraries, &is_folded, error)
				      : NULL;

	if (fingerprint && is_folded && is_wanted)
		log_warning("to fit in memory, this report folds names of files; `whorl report` "
			    "does not");
	/* The job is over, and a limit on files must not change how whorl ends. */
	signal(SIGXFSZ, SIG_IGN);

	struct profile_writer *writer = profile_reopen(path, owner);

	if (fingerprint && !is_folded)
		summary_store(writer, fingerprint);
	profile_seal(writer);
	profile_close(writer);
	return fingerprint;
}
