#include "deploy/work/sources.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tool.h"
#include "deploy/files/job_file.h"
#include "deploy/files/place.h"
#include "model/command_line.h"

#define SEPARATORS " \t\r\n\"'`;|&()<>=,:"
/* A script or an input deck is searched for the files that it names in turn. */
#define LARGEST_DECK_BYTES (64 << 10)
#define DEEPEST_DECK 3
#define MOST_WORDS_IN_DECKS 5000
#define LARGEST_DOCKERFILE_BYTES (1 << 20)
/* The shell sets these anew. */
#define SHELL_VARIABLES NAME_LIST("PWD", "OLDPWD", "SHLVL", "_")

struct search {
	struct sources *sources;
	const struct document *job;
	json_t *values, *tried;
	size_t words_in_decks;
};

static void search_text(struct search *search, const char *text, int depth);

bool sources_is_system_path(const char *path)
{
	static const char *const folders[] = {"/proc", "/sys",	     "/dev",	   "/run",
					      "/etc",  "/var/cache", "/var/spool", "/var/lib/sss"};

	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (text_path_is_within(path, folders[i]))
			return !text_path_is_within(path, "/dev/shm");
	return false;
}

bool sources_is_installed(const char *path)
{
	for (const char *const *folder = NAME_LIST("/usr", "/bin", "/sbin", "/opt"); *folder;
	     folder++)
		if (text_path_is_within(path, *folder))
			return true;
	return false;
}

static void add(struct search *search, const char *kind, const char *name, const char *path,
		bool is_input)
{
	AUTO_FREE char *valid = text_valid(name);

	array_push(&search->sources->files, {alloc_printf("%s %s", kind, valid), alloc_string(path),
					     !is_input && strpbrk(name, "*?["), is_input});
}

static void search_deck(struct search *search, const char *path, int depth)
{
	AUTO_FREE char *text =
		depth < DEEPEST_DECK ? file_read_text(path, LARGEST_DECK_BYTES) : NULL;

	if (text)
		search_text(search, text, depth + 1);
}

static const char *value_of(struct search *search, const char *name)
{
	const char *own = json_string_value(json_object_get(search->values, name));
	const char *callers = own || text_is_in(name, SHELL_VARIABLES) ? NULL : getenv(name);

	if (callers)
		json_object_set_new(search->sources->variables, name, json_name(callers));
	return own ?: callers ?: strcmp(name, "PWD") ? "" : ".";
}

/* $NAME and ${NAME}, with whatever else is in the braces, give way to the value. */
static char *expand(struct search *search, const char *word)
{
	char *expanded;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&expanded, &size));

	while (*word) {
		bool has_braces = text_starts_with(word, "${");
		size_t length = *word == '$' ? command_line_name_length(word + 1 + has_braces) : 0;
		AUTO_FREE char *name = length ? alloc_copy(word + 1 + has_braces, length) : NULL;

		if (!name) {
			fputc(*word++, stream);
			continue;
		}
		fputs(value_of(search, name), stream);
		word += has_braces ? strcspn(word, "}") : 1 + length;
		word += has_braces && *word;
	}
	fclose(stream);
	return expanded;
}

static char *locate(const struct search *search, const char *name)
{
	const char *folder = search->sources->folder;

	if (*name == '/' || text_starts_with(name, "~/"))
		return document_path(search->job, name);
	return folder ? alloc_printf("%s/%s", folder, name) : NULL;
}

/* A slash may divide, and /tmp or the job's own folder holds much that is not the job's. */
static bool is_too_wide(const struct search *search, const char *real)
{
	AUTO_FREE char *home = realpath(search->sources->folder ?: search->job->folder, NULL);

	return strrchr(real, '/') == real || (home && text_path_is_within(home, real));
}

static void search_program(struct search *search, const char *word, const char *name)
{
	const json_t *job = search->job->root;
	bool is_contained = json_at(job, "image") || json_at(job, "dockerfile");
	AUTO_FREE char *path = is_contained || strchr(name, '/') ? NULL : tool_find(name);

	if (path && !file_is_folder(path))
		add(search, "the program", word, path, false);
}

/* A word that only happens to be a file's name costs no more than a needless doubt. */
static void search_word(struct search *search, const char *word, int depth)
{
	AUTO_FREE char *key = text_valid(word);

	if (!*word || json_object_get(search->tried, key))
		return;
	json_object_set_new(search->tried, key, json_true());

	AUTO_FREE char *name = expand(search, word);

	if (!*name || (depth && ++search->words_in_decks > MOST_WORDS_IN_DECKS))
		return;

	AUTO_FREE char *path = locate(search, name), *real = path ? realpath(path, NULL) : NULL;
	bool is_pattern = !depth && strpbrk(word, "*?[") && name[strspn(name, "*?./")];

	if (!depth)
		search_program(search, word, name);
	if (!path || sources_is_system_path(real ?: path) || !(real || is_pattern) ||
	    (real && file_is_folder(real) &&
	     (is_too_wide(search, real) || (depth && !strchr(name, '/')))))
		return;
	add(search, real && file_is_folder(real) ? "the folder" : "the file", word, path, false);
	if (real)
		search_deck(search, real, depth);
}

static void note_redirection(struct search *search, const char *word)
{
	AUTO_FREE char *label = alloc_printf("the file %s", word);

	json_object_set_new(search->sources->redirected, label, json_true());
}

static void search_text(struct search *search, const char *text, int depth)
{
	bool is_redirected = false;

	while (*text) {
		size_t gap = strspn(text, SEPARATORS), length = strcspn(text + gap, SEPARATORS);
		AUTO_FREE char *word = alloc_copy(text + gap, length);

		/* What stands behind > is a result. */
		for (size_t i = 0; i < gap; i++)
			is_redirected =
				text[i] == '>' || (is_redirected && strchr(" \"'", text[i]));
		if (is_redirected)
			note_redirection(search, word);
		else
			search_word(search, word, depth);
		is_redirected = false;
		text += gap + length;
	}
}

static void search_steps(struct search *search)
{
	const char *name;
	json_t *value;

	each_item (step, json_at(search->job->root, "steps")) {
		search_text(search, json_text_at(step, "shell") ?: "", 0);
		each_item (word, json_at(step, "run")) {
			search_word(search, json_string_value(word), 0);
			search_text(search, json_string_value(word), 0);
		}
	}
	json_object_foreach (search->values, name, value) {
		AUTO_FREE char *word = alloc_printf("${%s}", name);

		search_word(search, word, 0);
	}
}

/* The builder takes from the context only what COPY and ADD name, or all of it for a mount. */
static void search_dockerfile(struct search *search, const char *name)
{
	AUTO_FREE char *path = document_path(search->job, name), *context = file_folder_of(path),
		       *text = file_read(path, LARGEST_DOCKERFILE_BYTES, NULL);

	add(search, "the Dockerfile", name, path, true);
	for (char *joint = text; joint && (joint = strchr(joint, '\\')); joint++)
		if (joint[strspn(joint + 1, "\r") + 1] == '\n')
			memset(joint, ' ', strcspn(joint, "\n") + 1);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (strstr(line, "--mount=type=bind") && !strstr(line, "from="))
			add(search, "the build context's", ".", context, false);
		if (strstr(line, "--from="))
			continue;

		char *words, *verb = strtok_r(line, " \t", &words), *last = NULL;

		if (!verb || (strcasecmp(verb, "COPY") != 0 && strcasecmp(verb, "ADD") != 0))
			continue;
		for (char *word; (word = strtok_r(NULL, " \t\r\",[]", &words)); last = word) {
			AUTO_FREE char *copied =
				last ? alloc_printf("%s%s", context, strchr(last, '$') ? "" : last)
				     : NULL;

			if (copied)
				add(search, "the build context's", last, copied, false);
		}
	}
}

void sources_find(struct sources *sources, const struct document *job)
{
	AUTO_JSON json_t *values = job_file_variables(job->root), *tried = json_object();
	struct search search = {sources, job, values, tried, 0};

	*sources = (struct sources){.redirected = json_object(),
				    .variables = json_copy(json_at(job->root, "environment"))
							 ?: json_object()};
	sources->folder = job_file_folder(job);
	if (json_at(job->root, "dockerfile"))
		search_dockerfile(&search, json_text_at(job->root, "dockerfile"));
	search_steps(&search);
	each_item (input, json_at(job->root, "inputs")) {
		const char *from = json_text_at(input, "from");
		AUTO_FREE char *path = document_path(job, from);

		if (place_kind(from) != PLACE_LOCAL)
			continue;
		/* The job file's checksum is checked before each run, and stands for the content.
		 */
		if (!json_at(input, "sha256"))
			add(&search, "the input", from, path, true);
		search_deck(&search, path, 0);
	}
}

void sources_free(struct sources *sources)
{
	array_each (source, &sources->files) {
		free(source->label);
		free(source->path);
	}
	array_free(&sources->files);
	json_decref(sources->redirected);
	json_decref(sources->variables);
	free(sources->folder);
}
