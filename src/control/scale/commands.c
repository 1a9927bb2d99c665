#include "control/scale/commands.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tool.h"

#define LONGEST_OUTPUT_BYTES (1 << 30)

bool sequence_add(struct command_sequence *sequence, text_list words, const char *input)
{
	array_push(&sequence->commands, {words, alloc_string(input)});
	return true;
}

static char *path_of(int descriptor)
{
	return alloc_printf("/proc/self/fd/%d", descriptor);
}

static void forget_process(struct command_sequence *sequence)
{
	close_descriptor(&sequence->output);
	close_descriptor(&sequence->errors);
	sequence->pid = 0;
}

/* The streams are files in memory, so a command never waits for whorl to read or write them. */
static bool start_next(struct command_sequence *sequence, const char *folder, struct error *error)
{
	const struct queued_command *command = &sequence->commands.items[sequence->next++];
	AUTO_CLOSE int input = memfd_create("input", MFD_CLOEXEC);

	sequence->output = memfd_create("output", MFD_CLOEXEC);
	sequence->errors = memfd_create("errors", MFD_CLOEXEC);
	dprintf(input, "%s", command->input ?: "");

	AUTO_FREE char **words = text_list_vector(&command->words);
	AUTO_FREE char *input_path = path_of(input), *output_path = path_of(sequence->output),
		       *errors_path = path_of(sequence->errors);

	sequence->pid = tool_start(&(struct tool){words, folder, input_path, output_path,
						  errors_path, .in_new_session = true},
				   error);
	if (sequence->pid > 0)
		return true;
	forget_process(sequence);
	return false;
}

static enum sequence_state check_running(struct command_sequence *sequence, double now_s,
					 char **output, struct error *error)
{
	const char *program = sequence->commands.items[sequence->next - 1].words.items[0];
	int status = -1;

	if (!waitpid(sequence->pid, &status, WNOHANG)) {
		if (now_s < sequence->deadline_s)
			return SEQUENCE_RUNNING;
		kill(-sequence->pid, SIGKILL);
		waitpid(sequence->pid, NULL, 0);
		error_set(error, "%s did not finish within `command_timeout`", program);
		error->number = ETIMEDOUT;
		return SEQUENCE_FAILED;
	}

	AUTO_FREE char *path = path_of(status ? sequence->errors : sequence->output);

	if (status) {
		AUTO_FREE char *message = file_text("%s", path);

		for (char *end = message; end && (end = strchr(end, '\n'));)
			*end = ' ';
		error_set(error, "%s failed%s%s", program, message && *message ? ": " : "",
			  message ?: "");
		return SEQUENCE_FAILED;
	}
	if (!output || sequence->next < sequence->commands.count ||
	    (*output = file_read(path, LONGEST_OUTPUT_BYTES, NULL)))
		return SEQUENCE_SUCCEEDED;
	error_system(error, "cannot read the output of %s", program);
	return SEQUENCE_FAILED;
}

enum sequence_state sequence_advance(struct command_sequence *sequence, const char *folder,
				     double timeout_s, double now_s, char **output,
				     struct error *error)
{
	enum sequence_state state =
		sequence->pid ? check_running(sequence, now_s, output, error) : SEQUENCE_SUCCEEDED;

	if (state == SEQUENCE_SUCCEEDED && sequence->next < sequence->commands.count) {
		if (sequence->pid)
			forget_process(sequence);
		sequence->deadline_s = now_s + timeout_s;
		state = start_next(sequence, folder, error) ? SEQUENCE_RUNNING : SEQUENCE_FAILED;
	}
	if (state == SEQUENCE_FAILED && sequence->description)
		error_wrap(error, "%s", sequence->description);
	if (state != SEQUENCE_RUNNING)
		sequence_abandon(sequence);
	return state;
}

void sequence_abandon(struct command_sequence *sequence)
{
	if (sequence->pid)
		forget_process(sequence);
	array_each (command, &sequence->commands) {
		text_list_free(&command->words);
		free(command->input);
	}
	array_free(&sequence->commands);
	*sequence = (struct command_sequence){0};
}

void shell_write_words(const text_list *words, FILE *script)
{
	array_each (word, words) {
		AUTO_FREE char *quoted = text_shell_word(*word);

		fprintf(script, " %s", quoted);
	}
}

char *shell_exec_script(const text_list *command)
{
	char *text = NULL;
	size_t size;
	FILE *script = alloc_checked(open_memstream(&text, &size));

	fputs("#!/bin/sh\nexec", script);
	shell_write_words(command, script);
	fputc('\n', script);
	fclose(script);
	return text;
}
