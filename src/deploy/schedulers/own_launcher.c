/* Steps that start ranks themselves, as far as their text and their shell scripts show. */
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "deploy/files/job_file.h"
#include "deploy/schedulers/scheduler.h"

#define LAUNCHERS "@(srun|orterun|prterun|aprun|jsrun|@(mpirun|mpiexec)?(.@(openmpi|mpich|hydra)))"
#define SHELLS "@(sh|bash|dash|ksh|zsh)"
/* After these, the command is still to come. */
#define PREFIXES                                                                                   \
	"@(if|then|elif|else|while|until|do|exec|time|env|nice|nohup|timeout|\\!|{|-*|[0-9]*|"     \
	"+([[:alnum:]_])=*)"
#define QUESTIONS "*([ ])@(--version|--help|--mpi=list|-V)*"
#define ENDS_OF_COMMANDS "\n;|&(`"
#define LARGEST_SCRIPT_BYTES (1 << 20)
#define DEEPEST 3

static char *launcher_in(const struct document *job, const char *text, int depth);

static bool matches(const char *pattern, const char *text)
{
	return !fnmatch(pattern, text, FNM_EXTMATCH);
}

/* Without its quotes. */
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

static char *launcher_in_file(const struct document *job, const char *name, bool is_for_shell,
			      int depth)
{
	AUTO_FREE char *folder = job_file_folder(job);
	AUTO_FREE char *path = *name == '/' ? alloc_string(name)
					    : alloc_printf("%s/%s", folder ?: job->folder, name);
	struct stat status;
	AUTO_FREE char *text = !stat(path, &status) && S_ISREG(status.st_mode)
				       ? file_read(path, LARGEST_SCRIPT_BYTES, NULL)
				       : NULL;
	AUTO_FREE char *first = text ? alloc_copy(text, strcspn(text, "\n")) : NULL;

	return text && (is_for_shell || matches("#!*[/ ]" SHELLS "?( *)", first))
		       ? launcher_in(job, text, depth + 1)
		       : NULL;
}

static char *launcher_in(const struct document *job, const char *text, int depth)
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
				found = matches(QUESTIONS, text) ? NULL
								 : alloc_string(basename(word));
			else if (at == AT_ARGUMENT && strchr(word, '/'))
				found = launcher_in_file(job, word, false, depth);
		}
	}
	return found;
}

char *scheduler_own_launcher(const struct document *job, const json_t *step)
{
	AUTO_FREE char *line = alloc_string(json_text_at(step, "shell") ?: "");

	each_item (word, json_at(step, "run")) {
		AUTO_FREE char *before = line, *quoted = text_shell_word(json_string_value(word));

		line = alloc_printf("%s %s", before, quoted);
	}
	return launcher_in(job, line, 0);
}

bool scheduler_check_steps(const struct document *job, struct error *error)
{
	each_item (step, json_at(job->root, "steps")) {
		AUTO_FREE char *launcher =
			document_flag(step, "mpi") ? scheduler_own_launcher(job, step) : NULL;

		if (!launcher)
			continue;
		document_refuse(job, step, error,
				"step %zu has ranks and calls %s, which each of them would do",
				step_index + 1, launcher);
		return error_remedy(error,
				    "Leave out %s: give the program a step of its own with `mpi: "
				    "true`, and whorl starts the ranks. Or keep it, with `mpi: "
				    "false` and `ranks_per_node` in place of `ranks`.",
				    launcher);
	}
	return true;
}
