#include "deploy/scan/launcher_call.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define LAUNCHERS "@(srun|orterun|prterun|aprun|jsrun|@(mpirun|mpiexec)?(.@(openmpi|mpich|hydra)))"
#define SHELLS "@(sh|bash|dash|ksh|zsh)"
/* Words that may stand before the command itself. */
#define PREFIXES                                                                                   \
	"@(if|then|elif|else|while|until|do|exec|time|env|nice|nohup|timeout|\\!|{|-*|[0-9]*|"     \
	"+([[:alnum:]_])=*)"
#define QUERY_OPTIONS "*([ ])@(--version|--help|--mpi=list|-V)*"
#define ENDS_OF_COMMANDS "\n;|&(`"
#define LARGEST_SCRIPT_BYTES (1 << 20)
#define DEEPEST 3

static char *launcher_in(const struct job_file *job, const char *text, int depth);

static bool matches(const char *pattern, const char *text)
{
	return !fnmatch(pattern, text, FNM_EXTMATCH);
}

/* Returns the next word without its quotes, and advances the text. */
static char *take_word(const char **text)
{
	const char *next = *text;
	char *word = alloc_zeroed(strlen(next) + 1, 1), *end = word, quote = 0;

	for (; *next && (quote || !strchr(ENDS_OF_COMMANDS " \t", *next)); next++) {
		if (*next == '\\' && quote != '\'' && next[1])
			*end++ = *++next;
		else if (quote ? *next == quote : *next == '\'' || *next == '"')
			quote = quote ? 0 : *next;
		else
			*end++ = *next;
	}
	*text = next;
	return word;
}

static char *launcher_in_file(const struct job_file *job, const char *name, bool is_for_shell,
			      int depth)
{
	AUTO_FREE char *folder = job_working_folder(job);
	AUTO_FREE char *path = *name == '/' ? alloc_string(name)
					    : alloc_printf("%s/%s", folder ?: job->base, name);
	struct stat status;
	AUTO_FREE char *text = !stat(path, &status) && S_ISREG(status.st_mode)
				       ? file_read(path, LARGEST_SCRIPT_BYTES, NULL)
				       : NULL;
	AUTO_FREE char *first = text ? alloc_copy(text, strcspn(text, "\n")) : NULL;

	return text && (is_for_shell || matches("#!*[/ ]" SHELLS "?( *)", first))
		       ? launcher_in(job, text, depth + 1)
		       : NULL;
}

static char *launcher_in(const struct job_file *job, const char *text, int depth)
{
	enum {
		AT_COMMAND,
		AT_SCRIPT,
		AT_TEXT,
		AT_ARGUMENT
	} at = AT_COMMAND;
	char *found = NULL;

	while (*text && !found && depth <= DEEPEST) {
		if (strchr(ENDS_OF_COMMANDS " \t", *text)) {
			at = isblank((unsigned char)*text++) ? at : AT_COMMAND;
			continue;
		}
		if (*text == '#' || text_starts_with(text, "\\\n")) {
			text += *text == '#' ? strcspn(text, "\n") : 2;
			continue;
		}

		AUTO_FREE char *word = take_word(&text);

		if (at == AT_SCRIPT && *word == '-') {
			at = matches("-*([a-z])c", word) ? AT_TEXT : at;
		} else if (at == AT_SCRIPT || at == AT_TEXT) {
			found = at == AT_TEXT ? launcher_in(job, word, depth + 1)
					      : launcher_in_file(job, word, true, depth);
			at = AT_ARGUMENT;
		} else if (at == AT_COMMAND && !matches(PREFIXES, word)) {
			at = matches(SHELLS, basename(word)) ? AT_SCRIPT : AT_ARGUMENT;
			if (matches(LAUNCHERS, basename(word)))
				found = matches(QUERY_OPTIONS, text) ? NULL
								     : alloc_string(basename(word));
			else if (at == AT_ARGUMENT && strchr(word, '/'))
				found = launcher_in_file(job, word, false, depth);
		}
	}
	return found;
}

char *launcher_called_by(const struct job_file *job, const struct job_step *step)
{
	AUTO_FREE char *line = alloc_string(step->shell ?: "");

	array_each (word, &step->run) {
		AUTO_FREE char *before = line, *quoted = text_shell_word(*word);

		line = alloc_printf("%s %s", before, quoted);
	}
	return launcher_in(job, line, 0);
}

bool launcher_check_steps(const struct job_file *job, struct error *error)
{
	for (size_t i = 0; i < job->steps.count; i++) {
		const struct job_step *step = &job->steps.items[i];
		AUTO_FREE char *launcher = step->mpi.is_true ? launcher_called_by(job, step) : NULL;

		if (!launcher)
			continue;
		job_fail(job, job_line(job, steps.items[i]), error,
			 "step %zu has ranks and calls %s, so every rank would call it", i + 1,
			 launcher);
		return error_remedy(
			error,
			"Remove %s and give the program its own step with `mpi: true`, so "
			"that whorl starts the ranks. Or keep it, set `mpi: false`, and "
			"use `ranks_per_node` instead of `ranks`.",
			launcher);
	}
	return true;
}
