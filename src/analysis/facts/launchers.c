#include "analysis/facts/launchers.h"

#include <string.h>

#include "base/text.h"

#define WHORL_PER_RANK "whorl run -o profiles/ --"

static const struct launcher launchers[] = {
	{NAME_LIST("srun"),
	 true,
	 {NAME_LIST("-l", "-O", "-Q", "-s", "-u", "-v", "--exact", "--exclusive", "--label",
		    "--overcommit", "--overlap", "--pty", "--quiet", "--unbuffered", "--verbose"),
	  NAME_LIST("-A", "-c", "-C", "-e", "-G", "-J", "-m", "-n", "-N", "-o", "-p", "-q", "-t",
		    "-w", "--account", "--cpu-bind", "--cpus-per-task", "--gpus", "--gres", "--mem",
		    "--mpi", "--nodes", "--ntasks", "--ntasks-per-node", "--partition", "--time")}},
	{NAME_LIST("aprun", "jsrun", "blaunch", "pbsdsh", "qrsh"), true, {0}},
	{NAME_LIST("mpirun", "mpiexec", "orterun", "prterun", "mpiexec.hydra", "mpirun_rsh"),
	 false,
	 {NAME_LIST("--allow-run-as-root", "--oversubscribe", "--report-bindings", "--tag-output"),
	  NAME_LIST("-c", "-f", "-H", "-n", "-N", "-np", "--np", "-ppn", "-x", "-bind-to",
		    "--bind-to", "-host", "--host", "-hostfile", "--hostfile", "-hosts",
		    "-launcher", "-launcher-exec", "-machinefile", "--map-by", "-wdir", "--ppn",
		    "--depth", "--cpu-bind", "--hosts"),
	  NAME_LIST("-env", "-genv", "-mca", "--mca")}},
	{NAME_LIST("orted", "prted", "prte", "hydra_pmi_proxy", "hydra_bstrap_proxy"), false, {0}},
};

const struct launcher *launcher_of(const struct profile_process *process)
{
	for (size_t i = 0; i < COUNT_OF(launchers); i++)
		if (text_is_in(process->program, launchers[i].programs))
			return &launchers[i];
	return NULL;
}

/* How many of the words after an option are its values; -1 for an unknown option. */
static int values_of(const struct launcher *launcher, const char *option)
{
	char first_letter[] = {'-', option[1], '\0'};

	for (size_t count = 0; count < COUNT_OF(launcher->options); count++)
		if (text_is_in(option, launcher->options[count]))
			return count;
	if (option[1] == '-')
		return strchr(option, '=') ? 0 : -1;
	return launcher->starts_elsewhere && text_is_in(first_letter, launcher->options[1]) ? 0
											    : -1;
}

/* NULL where the options cannot be told from the program. */
static const char *find_program(const struct launcher *launcher, const struct words *arguments)
{
	const char *word = words_at(arguments, 1);

	while (word && *word == '-') {
		int values = values_of(launcher, word);

		if (values < 0)
			return NULL;
		for (; values >= 0; values--)
			word = words_after(arguments, word);
	}
	return word;
}

char *launcher_remedy(const struct launcher *launcher, const struct words *arguments)
{
	const char *program = find_program(launcher, arguments);
	char *text;
	size_t size;

	if (!program)
		return alloc_printf("%s [options] " WHORL_PER_RANK " PROGRAM [arguments]",
				    basename(words_at(arguments, 0) ?: launcher->programs[0]));

	FILE *stream = alloc_checked(open_memstream(&text, &size));

	words_each (word, arguments) {
		AUTO_FREE char *quoted = text_shell_word(word);

		fprintf(stream, "%s%s%s", word == arguments->bytes ? "" : " ",
			word == program ? WHORL_PER_RANK " " : "", quoted);
	}
	fclose(stream);
	return text;
}
