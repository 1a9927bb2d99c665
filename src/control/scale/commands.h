/* Runs the commands of a provider one after another, without blocking the caller. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text_list.h"

struct queued_command {
	text_list words;
	char *input;
};

/* All zeroes is an empty sequence. */
struct command_sequence {
	ARRAY(struct queued_command) commands;
	const char *description; /* put in front of an error; may be NULL */
	size_t next;
	pid_t pid; /* of the running command, or 0 */
	int output, errors;
	double deadline_s;
};

enum sequence_state {
	SEQUENCE_RUNNING,
	SEQUENCE_SUCCEEDED,
	SEQUENCE_FAILED,
};

/* Takes over the words. `input` is copied, and may be NULL. Returns true, for a provider's hook. */
bool sequence_add(struct command_sequence *sequence, text_list words, const char *input);
/*
 * Starts the next command if the last has succeeded. One that has run for `timeout_s` is killed
 * with its process group, and fails with ETIMEDOUT. On success, `output` (if given) is set to the
 * last command's output. A sequence that has ended is empty again.
 */
enum sequence_state sequence_advance(struct command_sequence *sequence, const char *folder,
				     double timeout_s, double now_s, char **output,
				     struct error *error);
/* Empties the sequence. A command that is running goes on. */
void sequence_abandon(struct command_sequence *sequence);

/* Writes the words quoted for sh, each with a space in front. */
void shell_write_words(const text_list *words, FILE *script);
/* A script for sh that replaces itself with the command. */
char *shell_exec_script(const text_list *command);
