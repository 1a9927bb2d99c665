#include "cli/watch.h"

#include <math.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/units.h"
#include "store/live/live_job.h"

/* With the wait for the nodes' next look, a refresh takes 10 s. */
#define PAUSE_S 4
#define PAUSE_S_PER_PROFILE 0.05
/* Each turn without a running recording asks Slurm, so those turns slow down. */
#define FIRST_IDLE_PAUSE_S 1
#define MAX_IDLE_PAUSE_S 15
#define CLEAR_SCREEN "\033[H\033[2J"

static void start_report(const struct watch *watch, bool is_first)
{
	if (!watch->is_text_on_stdout)
		return;
	if (isatty(STDOUT_FILENO))
		fputs(CLEAR_SCREEN, stdout);
	else
		printf("%s-- %s --\n", is_first ? "" : "\n", UTC_TEXT(time(NULL)));
}

static double pause_s(const char *profile)
{
	AUTO_FREE char *profiles = profile_read_text(profile, "merged");

	return fmax(PAUSE_S, strtod(profiles ?: "1", NULL) * PAUSE_S_PER_PROFILE);
}

/* A step has ended once its profiles are there, even if the job goes on. */
static bool goes_on(const struct job_choice *choice, bool has_profile)
{
	if (has_profile && strchr(choice->id, '.'))
		return false;

	enum queue_state state = live_job_state(choice->id);

	return state == QUEUE_RUNNING || state == QUEUE_WAITING;
}

bool watch_job(const struct watch *watch, const struct command *command, struct error *error)
{
	struct job_choice *choice = watch->choice;
	double idle_s = 0, rest_s;
	bool is_first = true, has_ended = false;

	for (;; usleep(rest_s * 1e6)) {
		const char *path = job_choice_resolve(choice, command, 0, NULL, error);
		bool is_running = path && choice->is_running;
		/* What was found before Slurm said that the job had ended may lack its last step.
		 */
		bool is_last = !is_running && has_ended;

		if (is_running || (is_last && path)) {
			start_report(watch, is_first);
			is_first = false;
			if (!watch->show(path, watch->context, error))
				return false;
		}
		if (is_last)
			return path;
		has_ended = !is_running && !goes_on(choice, path);
		if (!is_running && !has_ended && !idle_s)
			log_note("%s; waiting",
				 path ? "no recorded step is running" : error->cause);
		idle_s = is_running
				 ? 0
				 : fmin(fmax(idle_s * 1.5, FIRST_IDLE_PAUSE_S), MAX_IDLE_PAUSE_S);
		rest_s = is_running ? pause_s(path) : has_ended ? 0 : idle_s;
		job_choice_forget(choice);
	}
}
