#include "analysis/findings/gromacs.h"

#include <sys/param.h>

#include "analysis/findings/parallel_work.h"
#include "base/text.h"

#define MOST_THREADS (1 << 24)

static const char *program_of(const struct words *arguments)
{
	return basename(words_at(arguments, 0) ?: "");
}

bool gromacs_is_mdrun(const struct profile *profile, int64_t process)
{
	const struct words *arguments = command_line_of(profile, process);

	return text_starts_with(program_of(arguments), "mdrun") ||
	       (text_starts_with(program_of(arguments), "gmx") && words_find(arguments, "mdrun"));
}

bool gromacs_has_thread_mpi(const struct diagnosis *job, int64_t process)
{
	return gromacs_is_mdrun(job->profile, process) && !job->processes[process].has_mpi &&
	       !strstr(program_of(command_line_of(job->profile, process)), "mpi");
}

/* "" if it is not given. */
static const char *option_value(const struct words *arguments, const char *name)
{
	words_each (word, arguments)
		if (!strcmp(word, name))
			return words_after(arguments, word) ?: "";
	return "";
}

bool gromacs_insists_on_pinning(const struct profile *profile, int64_t process)
{
	return gromacs_is_mdrun(profile, process) &&
	       !strcmp(option_value(command_line_of(profile, process), "-pin"), "on");
}

/* 0 leaves the choice to mdrun. */
static int count_of(const char *text)
{
	long count = strtol(text ?: "", NULL, 10);

	return count > 0 && count < MOST_THREADS ? count : 0;
}

/* Takes over the clause. */
static void append(char **text, char *clause)
{
	AUTO_FREE char *before = *text, *added = clause;

	*text = before ? alloc_printf("%s, and %s", before, added) : TAKE(added);
}

static void change_count(char **text, const char *option, int from, int to)
{
	if (from && from != to)
		append(text, alloc_printf("change %s %d to %s %d", option, from, option, to));
}

/* mdrun refuses to start unless -nt is the product of the other two, and the variable agrees. */
char *gromacs_limit_threads(const struct profile *profile, int64_t process, int threads,
			    bool has_all_cores)
{
	const struct words *arguments = command_line_of(profile, process);
	int total = count_of(option_value(arguments, "-nt"));
	int ranks = count_of(option_value(arguments, "-ntmpi"));
	int team = count_of(option_value(arguments, "-ntomp"));
	int variable = count_of(words_variable(&profile->processes.items[process - 1].environment,
					       "OMP_NUM_THREADS"));
	int new_ranks = MIN(ranks, threads);
	int new_team = MIN(team ?: variable ?: threads, threads / MAX(new_ranks, 1));
	int new_total = (new_ranks ?: threads / MAX(new_team, 1)) * new_team;
	char *text = NULL;

	change_count(&text, "-nt", total, new_total);
	change_count(&text, "-ntmpi", ranks, new_ranks);
	change_count(&text, "-ntomp", team, new_team);

	bool is_limited = total || (ranks && (team || variable)) ||
			  (has_all_cores && (text || variable > new_team));

	if (!is_limited)
		append(&text, alloc_printf("add -nt %d to mdrun", new_total));
	if (!text)
		return NULL;
	if (variable && variable != new_team)
		append(&text, alloc_printf("set OMP_NUM_THREADS=%d", new_team));
	*text += 'A' - 'a';
	return text;
}
