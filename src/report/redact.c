#include "report/redact.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define REASON "left out by --redact"
#define PUBLIC_PATHS NAME_LIST("/proc", "/sys", "/tmp", "/dev/shm")
/* The MPI standard reserves its prefixes. */
#define PUBLIC_FUNCTIONS                                                                           \
	NAME_LIST("main", "MAIN__", "_start", "<module>", "<lambda>", "MPI_*", "MPIX_*", "PMPI_*")
#define PUBLIC_LIBRARIES                                                                           \
	NAME_LIST("lib[cm].so.*", "lib[cm]-2.*.so", "libmvec.so.*", "libpthread[.-]*",             \
		  "ld-linux*", "ld-musl-*", "lib[gi]omp*.so*", "libomp.so*", "libstdc++.so.*",     \
		  "libgcc_s.so.*", "libgfortran.so.*", "libmpi.so.*", "libmpich.so.*",             \
		  "libopen-pal.so.*", "libopenblas*", "libpython3.*", "python3.[0-9]*", "?vdso?")

char *redact_alias(struct redactor *redactor, enum alias_kind kind, const char *name)
{
	static const char *const kinds[ALIAS_KIND_COUNT] = {
		[ALIAS_FILE] = "file",	     [ALIAS_MOUNT] = "mount",
		[ALIAS_NODE] = "node",	     [ALIAS_PEER] = "peer",
		[ALIAS_PROGRAM] = "program", [ALIAS_FUNCTION] = "function",
		[ALIAS_SOURCE] = "source",
	};

	return alloc_printf("%s %zu", kinds[kind],
			    text_index_add(&redactor->names[kind], name) + 1);
}

char *redact_program(struct redactor *redactor, const char *name)
{
	return text_index_has(&redactor->executables, name)
		       ? alloc_string(name)
		       : redact_alias(redactor, ALIAS_PROGRAM, name);
}

/* An address without a symbol is named after its object, whose file name is kept anyway. */
static void note_if_public(struct redactor *redactor, const char *name, const char *object)
{
	if (!name || !object)
		return;

	const char *rest = text_starts_with(name, object) ? name + strlen(object) : NULL;

	if (text_matches_any(object, PUBLIC_LIBRARIES) ||
	    (rest && (!*rest || text_starts_with(rest, "+0x"))))
		text_index_add(&redactor->public_functions, name);
}

/* A name that has an alias keeps it, even if it is later seen in a public library. */
static char *redact_function(struct redactor *redactor, const char *name)
{
	bool is_public =
		text_is_in(name, NAME_LIST(UNKNOWN_FUNCTION, CUT_FUNCTION, UNKNOWN_MPI_FUNCTION,
					   OPENMP_WAITING, MPI4PY_FUNCTION)) ||
		text_matches_any(name, PUBLIC_FUNCTIONS) ||
		text_index_has(&redactor->public_functions, name);

	return is_public && !text_index_has(&redactor->names[ALIAS_FUNCTION], name)
		       ? alloc_string(name)
		       : redact_alias(redactor, ALIAS_FUNCTION, name);
}

static bool starts_word(const char *text, const char *at)
{
	return at == text || !isalnum((unsigned char)at[-1]);
}

/* Messages put quotes around users' names and paths, which may be relative. */
static bool starts_private_text(const char *text, const char *at)
{
	if (at > text && at[-1] == '\'' && starts_word(text, at - 1))
		return true;
	if (*at != '/' || !starts_word(text, at))
		return false;

	AUTO_FREE char *path = alloc_copy(at, strcspn(at, " ,.:;)"));

	return !text_is_in(path, PUBLIC_PATHS);
}

/* A path may have spaces, so everything after its start goes too. A newline starts a command. */
static char *cut_private_text(const char *text)
{
	const char *at = text;

	while (*at && *at != '\n' && !starts_private_text(text, at))
		at++;
	return alloc_printf("%.*s%s", (int)(at - text), text,
			    !*at	  ? ""
			    : *at == '\n' ? " [...]"
					  : "[...]");
}

/* In a merged profile, a reason that holds for only some nodes starts with "on NODE, ". */
static char *redact_prose(struct redactor *redactor, const char *text)
{
	const char *comma = text_starts_with(text, "on ") ? strstr(text, ", ") : NULL;

	if (!comma)
		return cut_private_text(text);

	AUTO_FREE char *node = alloc_copy(text + strlen("on "), comma - text - strlen("on "));
	AUTO_FREE char *alias = redact_alias(redactor, ALIAS_NODE, node);
	AUTO_FREE char *rest = redact_prose(redactor, comma + strlen(", "));

	return alloc_printf("on %s, %s", alias, rest);
}

/* Takes over the new text. */
static void replace(char **text, char *new_text)
{
	free(*text);
	*text = new_text;
}

static char *redacted(struct redactor *redactor, enum redaction rule, const char *text)
{
	switch (rule) {
	case REDACT_KEEP:
	case REDACT_CUSTOM: /* redact_fingerprint has dealt with these */
		return alloc_string(text);
	case REDACT_PROSE:
		return redact_prose(redactor, text);
	case REDACT_FILE_NAME:
		return alloc_string(basename(text));
	case REDACT_PROGRAM:
		return redact_program(redactor, basename(text));
	case REDACT_NODE:
		return redact_alias(redactor, ALIAS_NODE, text);
	case REDACT_MOUNT:
		return redact_alias(redactor, ALIAS_MOUNT, text);
	case REDACT_PATH:
		return redact_alias(redactor, ALIAS_FILE, text);
	case REDACT_FUNCTION:
		return redact_function(redactor, text);
	case REDACT_SOURCE:
		return redact_alias(redactor, ALIAS_SOURCE, text);
	case REDACT_DROP:
		break;
	}
	return NULL;
}

static void apply_rule(const struct schema_key *key, char **text, void *redactor)
{
	replace(text, redacted(redactor, key->redaction, *text));
}

/* A summary that lacks the name may have it in another form, so it becomes null. */
static void rename_in_summary(char **summary, const char *name, const char *alias)
{
	const char *text = *summary ?: "", *at = name ? strstr(text, name) : NULL;

	replace(summary,
		at ? alloc_printf("%.*s%s%s", (int)(at - text), text, alias, at + strlen(name))
		   : NULL);
}

static void redact_missing_node(struct redactor *redactor, struct fingerprint *fingerprint)
{
	const text_list *missing = &fingerprint->job.missing_nodes;

	array_each (gap, &fingerprint->gaps) {
		if (!missing->count || !text_is_in(gap->id, NAME_LIST("nodes-missing")))
			continue;

		AUTO_FREE char *alias = redact_alias(redactor, ALIAS_NODE, missing->items[0]);
		AUTO_FREE char *phrase = alloc_printf("from %s", missing->items[0]);
		AUTO_FREE char *instead = alloc_printf("from %s", alias);

		rename_in_summary(&gap->summary, phrase, instead);
	}
}

static char *alias_of_name(struct redactor *redactor, const struct fingerprint_name *name)
{
	const char *kind = name->kind ?: "", *text = name->name ?: "";
	AUTO_FREE char *program =
		alloc_copy(text, strcspn(text, strcmp(kind, "command") ? "" : " "));

	if (!strcmp(kind, "function"))
		return redact_function(redactor, text);
	if (text_is_in(kind, NAME_LIST("program", "command")))
		return redact_program(redactor, basename(program));
	return redact_alias(redactor,
			    !strcmp(kind, "source") ? ALIAS_SOURCE
			    : !strcmp(kind, "peer") ? ALIAS_PEER
						    : ALIAS_FILE,
			    text);
}

/* A text that its names do not fit becomes null. */
static void rename_in_text(struct redactor *redactor, const struct fingerprint_name_list *names,
			   const char *key, char **text)
{
	if (!*text)
		return;

	AUTO_FREE char *original = *text;
	size_t size, done = 0, length = strlen(original);
	FILE *stream = alloc_checked(open_memstream(text, &size));
	bool fits = true;

	array_each (name, names) {
		if (!text_is_in(name->key, NAME_LIST(key)))
			continue;
		fits = name->start >= done && name->length >= 0 &&
		       name->start + name->length <= length;
		if (!fits)
			break;

		AUTO_FREE char *alias = alias_of_name(redactor, name);
		AUTO_FREE char *shown = text_printable(alias, 0);

		fprintf(stream, "%.*s%s", (int)(name->start - done), original + done, shown);
		done = name->start + name->length;
	}
	fputs(original + done, stream);
	fclose(stream);
	if (!fits)
		replace(text, NULL);
}

static void redact_finding(struct redactor *redactor, struct fingerprint_finding *finding)
{
	rename_in_text(redactor, &finding->names, "summary", &finding->summary);
	rename_in_text(redactor, &finding->names, "advice", &finding->advice);
	while (finding->names.count)
		schema_clear(fingerprint_name_schema(),
			     &finding->names.items[--finding->names.count]);
	if (finding->origin) {
		AUTO_FREE char *sentence = alloc_printf(" %s", finding->origin);

		rename_in_summary(&finding->summary, sentence, "");
	}
	if (!finding->paths.count && !finding->place)
		return;

	bool names_folder = text_is_in(finding->id, NAME_LIST("many-small-files"));
	char *alias = finding->paths.count && finding->evidence.files == 1
			      ? redact_alias(redactor, ALIAS_FILE, finding->paths.items[0])
			      : alloc_string(names_folder ? "one folder" : "some files");

	rename_in_summary(&finding->summary, finding->place, alias);
	replace(&finding->place, alias);
}

static void redact_endpoint(struct redactor *redactor, struct fingerprint_endpoint *endpoint)
{
	if (!endpoint->name)
		return;
	if (endpoint->rank >= 0)
		replace(&endpoint->name, alloc_printf("rank %.0f", endpoint->rank));
	else if (endpoint->is_outside.is_true)
		replace(&endpoint->name, redact_alias(redactor, ALIAS_PEER, endpoint->name));
	else
		replace(&endpoint->name, redact_program(redactor, endpoint->name));
}

static void add_executable(struct redactor *redactor, const char *path)
{
	if (path)
		text_index_add(&redactor->executables, basename(path));
}

static void drop_arguments(text_list *command)
{
	while (command->count > 1)
		free(command->items[--command->count]);
}

static void note_public_places(struct redactor *redactor, const struct fingerprint_stacks *stacks)
{
	array_each (spot, &stacks->hot_spots) {
		note_if_public(redactor, spot->name, spot->object);
		note_if_public(redactor, spot->callee.name, spot->callee.object);
	}
	array_each (position, &stacks->positions)
		array_each (frame, &position->frames)
			note_if_public(redactor, frame->name, frame->object);
}

void redact_fingerprint(struct redactor *redactor, struct fingerprint *fingerprint)
{
	array_each (program, &fingerprint->runtime.programs)
		add_executable(redactor, program->name);
	array_each (object, &fingerprint->cpu.objects)
		add_executable(redactor, object->path);
	array_each (function, &fingerprint->functions)
		note_if_public(redactor, function->name, function->object);
	note_public_places(redactor, &fingerprint->stacks);

	/* These depend on the keys beside them, which the rules of the table would change. */
	drop_arguments(&fingerprint->command);
	array_each (step, &fingerprint->commands)
		drop_arguments(&step->command);
	array_each (finding, &fingerprint->findings)
		redact_finding(redactor, finding);
	array_each (link, &fingerprint->links.top) {
		redact_endpoint(redactor, &link->from);
		redact_endpoint(redactor, &link->to);
	}
	redact_missing_node(redactor, fingerprint);

	schema_each_text(fingerprint_schema(), fingerprint, apply_rule, redactor);
	fingerprint->redacted = flag_of(true);
	fingerprint_explain_rest(fingerprint, REASON);
}

static void redact_source(struct redactor *redactor, const char **path)
{
	if (*path)
		*path = *array_push(&redactor->lent_texts,
				    {redact_alias(redactor, ALIAS_SOURCE, *path)});
}

void redact_code_paths(struct redactor *redactor, struct code_paths *tree)
{
	array_each (function, &tree->functions)
		note_if_public(redactor, function->name, function->object);
	array_each (function, &tree->functions) {
		replace(&function->name, redact_function(redactor, function->name));
		redact_source(redactor, &function->file);
	}
	array_each (frame, &tree->frames)
		redact_source(redactor, &frame->file);
}

void redact_function_rows(struct redactor *redactor, struct fingerprint_function_list *rows)
{
	array_each (row, rows)
		schema_each_text(fingerprint_function_schema(), row, apply_rule, redactor);
}

static void redact_predictions(struct prediction_list *predictions)
{
	array_each (prediction, predictions) {
		replace(&prediction->storage, NULL);
		if (prediction->ruled_out)
			replace(&prediction->ruled_out, cut_private_text(prediction->ruled_out));
	}
}

void redact_placement(struct target_ranking *placement)
{
	redact_predictions(&placement->ranking);
	redact_predictions(&placement->ruled_out);
}

void redactor_free(struct redactor *redactor)
{
	for (int kind = 0; kind < ALIAS_KIND_COUNT; kind++)
		text_index_free(&redactor->names[kind]);
	text_index_free(&redactor->executables);
	text_index_free(&redactor->public_functions);
	text_list_free(&redactor->lent_texts);
}
