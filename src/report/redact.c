#include "report/redact.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

#define REASON "left out by --redact"
#define PUBLIC_PATHS NAME_LIST("/proc", "/sys", "/tmp", "/dev/shm")

enum treatment {
	KEEP,
	PROSE, /* whorl's own sentences, in which a path or a command may stand */
	FILE_NAME,
	PROGRAM,
	ALIAS,
};

/* The first that matches a key counts. A text that has no row here becomes null. */
static const struct rule {
	const char *pattern;
	enum treatment treatment;
	const char *kind;
} rules[] = {
	{"*bound", KEEP, NULL},
	{"*.id", KEEP, NULL},
	{"*.fs_type", KEEP, NULL},
	{"*.transport", KEEP, NULL},
	{"*signal", KEEP, NULL},
	{"started_at", KEEP, NULL},
	{"mode", KEEP, NULL},
	{"level", KEEP, NULL},
	{"containers.runtime", KEEP, NULL},
	{"job.source", KEEP, NULL},
	{"job.state", KEEP, NULL},
	{"job.step", KEEP, NULL},
	{"job.recorded", KEEP, NULL},
	{"per_node.task_ids", KEEP, NULL},
	{"cpu.instruction_sets", KEEP, NULL},
	{"rdma.*", KEEP, NULL},
	{"gpu.devices.name", KEEP, NULL},
	{"machine.architecture", KEEP, NULL},
	{"machine.cpu_model", KEEP, NULL},
	{"phases.name", KEEP, NULL},
	{"*.summary", PROSE, NULL},
	{"*advice", PROSE, NULL},
	{"unavailable.*", PROSE, NULL},
	{"command", PROGRAM, NULL},
	{"cpu.objects.path", FILE_NAME, NULL},
	{"runtime.programs.name", FILE_NAME, NULL},
	{"program", PROGRAM, NULL},
	{"killed.program", PROGRAM, NULL},
	{"killed.node", ALIAS, "node"},
	{"files.pipeline.writer", PROGRAM, NULL},
	{"files.pipeline.reader", PROGRAM, NULL},
	{"links.top.*.name", KEEP, NULL}, /* see redact_party */
	{"findings.place", KEEP, NULL},	  /* see redact_finding */
	{"*nodes", ALIAS, "node"},
	{"per_node.name", ALIAS, "node"},
	{"mpi.per_rank.node", ALIAS, "node"},
	{"links.nodes.*", ALIAS, "node"},
	{"files.file_systems.path", ALIAS, "mount"},
	{"files.mounts.path", ALIAS, "mount"},
	{"files.top.mount", ALIAS, "mount"},
	{"files.top.path", ALIAS, "file"},
	{"*.paths", ALIAS, "file"},
};

json_t *redact_alias(struct redactor *redactor, const char *kind, const char *name)
{
	if (!json_object_get(redactor->aliases, kind))
		json_object_set_new(redactor->aliases, kind, json_object());

	json_t *known = json_object_get(redactor->aliases, kind);

	if (!json_object_get(known, name))
		json_object_set_new_nocheck(
			known, name, json_sprintf("%s %zu", kind, json_object_size(known) + 1));
	return json_incref(json_object_get(known, name));
}

json_t *redact_program(struct redactor *redactor, const char *name)
{
	return json_object_get(redactor->programs, name) ? json_text(name)
							 : redact_alias(redactor, "program", name);
}

static bool starts_path(const char *text, const char *at)
{
	return *at == '/' && (at == text || !isalnum((unsigned char)at[-1]));
}

/* A path may have spaces, so all that follows one goes too. A newline starts a command. */
static json_t *without_paths(const char *text)
{
	const char *at = text;

	for (; *at && *at != '\n'; at++) {
		AUTO_FREE char *word =
			starts_path(text, at) ? alloc_copy(at, strcspn(at, " ,.:;)")) : NULL;

		if (word && !text_is_in(word, PUBLIC_PATHS))
			break;
	}

	AUTO_FREE char *kept = alloc_printf("%.*s%s", (int)(at - text), text,
					    !*at	  ? ""
					    : *at == '\n' ? " [...]"
							  : "[...]");

	return json_text(kept);
}

static json_t *treated(struct redactor *redactor, const char *key, const char *text)
{
	const struct rule *rule = rules;

	while (rule < rules + COUNT_OF(rules) && fnmatch(rule->pattern, key, 0) != 0)
		rule++;
	if (rule == rules + COUNT_OF(rules))
		return json_null();
	switch (rule->treatment) {
	case PROSE:
		return without_paths(text);
	case FILE_NAME:
		return json_text(basename(text));
	case PROGRAM:
		return redact_program(redactor, basename(text));
	case ALIAS:
		return redact_alias(redactor, rule->kind, text);
	default:
		return json_text(text);
	}
}

/* Returns a new reference. A key is named without the brackets of its lists. */
static json_t *redact_value(struct redactor *redactor, const char *key, json_t *value)
{
	const char *name;
	json_t *member;
	size_t index;

	if (json_is_string(value))
		return treated(redactor, key, json_string_value(value));
	json_array_foreach (value, index, member)
		json_array_set_new(value, index, redact_value(redactor, key, member));
	json_object_foreach (value, name, member) {
		AUTO_FREE char *inner = alloc_printf("%s%s%s", key, *key ? "." : "", name);

		json_object_set_new(value, name, redact_value(redactor, inner, member));
	}
	return json_incref(value);
}

/* Null if the summary lacks the name, since it may then have another form of it. */
static void rename_in_summary(json_t *row, const char *name, const json_t *alias)
{
	const char *summary = json_text_at(row, "summary") ?: "";
	const char *at = name ? strstr(summary, name) : NULL;

	json_object_set_new(row, "summary",
			    at ? json_sprintf("%.*s%s%s", (int)(at - summary), summary,
					      json_string_value(alias), at + strlen(name))
			       : json_null());
}

static void redact_missing_node(struct redactor *redactor, json_t *fingerprint)
{
	const char *node =
		json_string_value(json_array_get(json_at(fingerprint, "job.missing_nodes"), 0));
	AUTO_FREE char *phrase = node ? alloc_printf("from %s", node) : NULL;
	json_t *gap;
	size_t index;

	json_array_foreach (json_at(fingerprint, "gaps"), index, gap) {
		if (!node || strcmp(json_text_at(gap, "id") ?: "", "nodes-missing") != 0)
			continue;

		AUTO_JSON json_t *alias = redact_alias(redactor, "node", node),
				 *instead = json_sprintf("from %s", json_string_value(alias));

		rename_in_summary(gap, phrase, instead);
	}
}

static void redact_finding(struct redactor *redactor, json_t *finding)
{
	const char *place = json_text_at(finding, "place");
	const char *first = json_string_value(json_array_get(json_at(finding, "paths"), 0));

	if (!first && !place)
		return;

	AUTO_JSON json_t *alias = first && json_number_at(finding, "evidence.files") == 1
					  ? redact_alias(redactor, "file", first)
					  : json_string("some files");

	rename_in_summary(finding, place, alias);
	json_object_set(finding, "place", alias);
}

static void redact_party(struct redactor *redactor, json_t *party)
{
	const char *name = json_text_at(party, "name");
	double rank = json_number_at(party, "rank");

	if (name)
		json_object_set_new(party, "name",
				    rank >= 0 ? json_sprintf("rank %.0f", rank)
				    : json_is_true(json_at(party, "is_outside"))
					    ? redact_alias(redactor, "peer", name)
					    : redact_program(redactor, name));
}

static void note_program(struct redactor *redactor, const char *path)
{
	if (path)
		json_object_set_new(redactor->programs, basename(path), json_true());
}

void redact_fingerprint(struct redactor *redactor, json_t *fingerprint)
{
	json_t *command = json_at(fingerprint, "command"), *row;
	size_t index;

	*redactor = (struct redactor){json_object(), json_object()};
	while (json_array_size(command) > 1)
		json_array_remove(command, json_array_size(command) - 1);
	/* A name is kept only if it is known to be an executable's, and so no script's. */
	json_array_foreach (json_at(fingerprint, "runtime.programs"), index, row)
		note_program(redactor, json_text_at(row, "name"));
	json_array_foreach (json_at(fingerprint, "cpu.objects"), index, row)
		note_program(redactor, json_text_at(row, "path"));
	json_array_foreach (json_at(fingerprint, "findings"), index, row)
		redact_finding(redactor, row);
	json_array_foreach (json_at(fingerprint, "links.top"), index, row) {
		redact_party(redactor, json_at(row, "from"));
		redact_party(redactor, json_at(row, "to"));
	}
	redact_missing_node(redactor, fingerprint);
	if (json_at(fingerprint, "job.id"))
		legacy_set(fingerprint, "job.id", json_null());
	json_decref(redact_value(redactor, "", fingerprint));
	legacy_set(fingerprint, "redacted", json_true());
	legacy_explain_rest(fingerprint, REASON);
}

void redact_placement(json_t *placement)
{
	const char *list;
	json_t *rows, *row;
	size_t index;

	json_object_foreach (placement, list, rows) {
		json_array_foreach (rows, index, row) {
			const char *reason = json_text_at(row, "ruled_out");

			json_object_del(row, "storage");
			if (reason)
				json_object_set_new(row, "ruled_out", without_paths(reason));
		}
	}
}

void redactor_free(struct redactor *redactor)
{
	json_decref(redactor->aliases);
	json_decref(redactor->programs);
}
