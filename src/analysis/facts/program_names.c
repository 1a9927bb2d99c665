#include "analysis/facts/program_names.h"

#include <string.h>

#include "base/text.h"
#include "model/job_names.h"

bool program_is_interpreter(const char *program)
{
	AUTO_FREE char *without_version = alloc_copy(program, strcspn(program, "0123456789"));

	return text_is_in(without_version,
			  NAME_LIST("python", "pypy", "perl", "ruby", "julia", "node", "bash",
				    "dash", "zsh", "ksh", "tcsh", "sh"));
}

/* Skips only options that are known to take no value, or a value could pass for the script. */
static const char *script_of(const struct words *arguments)
{
	size_t index = 1;

	while (text_is_in(words_at(arguments, index),
			  NAME_LIST("-u", "-B", "-O", "-S", "-I", "-x", "-w", "-m")))
		index++;

	const char *word = words_at(arguments, index);

	return word && *word != '-' && *basename(word) && !job_script_is_spooled(word)
		       ? basename(word)
		       : NULL;
}

/* Rscript and R CMD BATCH both end up running R itself, with the script as an option. */
static const char *r_script_of(const struct words *arguments)
{
	words_each (word, arguments) {
		const char *path = text_starts_with(word, "--file=") ? word + strlen("--file=")
				   : !strcmp(word, "-f")	     ? words_after(arguments, word)
								     : NULL;

		if (!strcmp(word, "--args"))
			break;
		if (path)
			return *basename(path) && *path != '-' && !job_script_is_spooled(path)
				       ? basename(path)
				       : NULL;
	}
	return NULL;
}

const char **program_names_find(const struct profile *profile)
{
	const char **names = alloc_zeroed(profile->processes.count + 1, sizeof(*names));

	array_each (process, &profile->processes) {
		if (process->origin == ORIGIN_FORK)
			names[process->id] = names[process->parent];
		else if (program_is_interpreter(process->program))
			names[process->id] = script_of(&process->arguments);
		else if (!strcmp(process->program, "R"))
			names[process->id] = r_script_of(&process->arguments);
		names[process->id] = names[process->id] ?: process->program;
	}
	return names;
}
